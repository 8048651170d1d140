"""Benchmarks of the grader and the solutions against peer tools. `make bench` runs them."""

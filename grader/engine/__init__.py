"""Run the checks on a submission through pytest, and score the records of their calls."""

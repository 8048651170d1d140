"""Run student code behind the Executor protocol, and return only plain values."""

"""Explain why a task fails. A diagnosis never changes a score."""

"""The use cases that act on a student's exercise directory."""

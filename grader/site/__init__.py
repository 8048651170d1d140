"""The lesson renderer. It reads stored values from docs/ and never executes a solution."""

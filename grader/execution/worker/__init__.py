"""The code that runs in a worker process, on the other end of a SubprocessExecutor's pipes."""

"""The code that runs on a grading service.

If the grader itself fails, it writes no result and exits with a non-zero status. Both services
show that as a failed autograder instead of a score.
"""

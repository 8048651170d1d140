"""The experiments of `attnlab lab` and `attnlab translate`, run with a student's own code.

commands.py defines the two use cases. runner.py executes the student's code, and
experiments/<exercise> defines what to measure, report and plot for each exercise.
"""

"""One module or package for each exercise that has experiments, found by the exercise's name.

Each defines EXPERIMENTS, a list of grader.lab.experiment.Experiment.
"""

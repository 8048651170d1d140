"""Routines: course code that runs in the worker process and calls a student's modules.

The call target "routines.mla.train_each_rank" names a function of mla.py in this package. An
exercise's routines are in the module with its name; the other modules are shared.

A routine's first parameter is `student`, the namespace of the submitted modules, as in
`student.attention.softmax`. Calling `student.step()` restarts the timeout for one training step.
"""

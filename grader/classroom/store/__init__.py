"""The output directory of a class run. Its state directory has the only data that is not derived:

class.json            the assignment's settings, the roster, and what the last run wrote
students/NAME.json    every upload of one submitter, each with its result
sources/DIGEST        the content of a graded file, named by its SHA-256 digest
"""

import pytest

from grader.submission.module_names import find_imported_names


@pytest.mark.parametrize(
    ("source", "is_imported"),
    [
        (b"import helper", True),
        (b"# a comment\rimport helper", True),
        (b"from . import (  # two (or more)\n    other,\n    helper,\n)", True),
        (b'separator = "#"; import helper', True),
        (b"# '''\nimport helper\n# '''", True),
        (b"""quotes = '\"\"\"'\nimport helper\nquotes = '\"\"\"'""", True),
        (b'module = import_module("helper")', True),
        (b"# copied from helper", False),
        (b'"""Copied\nfrom helper."""', False),
        (b"import numpy  # not helper", False),
    ],
)
def test_only_code_imports(source, is_imported):
    assert ("helper" in find_imported_names(source)) == is_imported

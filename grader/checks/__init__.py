"""The checks: one pytest test for each fact in course.toml, with a public and a hidden case.

    ATTNLAB_DIR=exercises pytest grader/checks -k softmax

The inputs cover each dimension of a contract, and distinguish the catalogued mistakes.
"""

from grader.engine.context import RAISES
from grader.engine.inputs import LEADING_AXES, MASK_LAYOUTS, SCALES
from grader.engine.variants import Axis, Choice, Option

__all__ = ["LEADING_AXES", "MASK_LAYOUTS", "RAISES", "SCALES", "Axis", "Choice", "Option"]

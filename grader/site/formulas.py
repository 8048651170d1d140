"""Convert LaTeX to MathML at build time, so that formulas need no JavaScript and no CDN."""

import re
from functools import cache

from markupsafe import Markup
from math_core import LatexToMathML

LATEX_CONVERTER = LatexToMathML(
    fancy_error=False,
    macros={
        "dmodel": r"d_{\text{model}}",
        "dhead": r"d_{\text{head}}",
        "softmax": r"\operatorname{softmax}",
        "T": r"^{\mathsf{T}}",
    },
)


@cache
def render_mathml(latex: str, display_style: bool = False) -> Markup:
    # \text prevents the spacing that math mode adds after a thousands separator.
    latex = re.sub(r"\d{1,3}(,\d{3})+(?![\d.])", r"\\text{\g<0>}", latex)
    mathml = LATEX_CONVERTER.convert_with_local_state(latex, displaystyle=display_style)
    return Markup(mathml.replace("<math", '<math dir="ltr"', 1))

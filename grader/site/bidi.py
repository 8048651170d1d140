"""Isolate the left-to-right runs (numbers and Latin text) of right-to-left prose in <bdi>.

Without isolation, the Unicode bidirectional algorithm displays -0.42 as 0.42-, and 2 × 3 as 3 × 2.
"""

import re
from xml.etree.ElementTree import Element

from markdown.treeprocessors import Treeprocessor

LTR_CHARACTERS = "[A-Za-z0-9_\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u00ff\u0370-\u03ff²³ᵀ∞]+"
TOKEN = rf"(?:(?<!\w)[-−+±√])?{LTR_CHARACTERS}(?:[-–.,:/'’]{LTR_CHARACTERS})*%?"
SEPARATOR = r" *(?:[,×=+−*/<>≤≥≈] *)?"
# The atomic groups prevent exponential backtracking on an unclosed bracket.
TOKEN_SEQUENCE = rf"(?>{TOKEN})(?:{SEPARATOR}(?>{TOKEN}))*+"
TOKEN_GROUP = rf"(?:\({TOKEN_SEQUENCE}\)|\[{TOKEN_SEQUENCE}\]|{TOKEN_SEQUENCE})"
EXPRESSION = rf"{TOKEN_GROUP}(?:{SEPARATOR}{TOKEN_GROUP})*"
# A colon between words is part of the run, as in a paper's title. Next to a number it is not.
PAPER_TITLE = rf"(?=[A-Za-z]){EXPRESSION}(?:: (?=[A-Za-z]){EXPRESSION})*"
# The uncaptured alternatives skip HTML entities and Markdown's STX...ETX stash placeholders.
LTR_RUN_PATTERN = re.compile(
    rf"(?:&|\x02amp\x03)\w+;|\x02[^\x03]*\x03|({PAPER_TITLE}|{EXPRESSION})"
)
MAX_NOWRAP_LENGTH = 30  # characters that fit on one line of a mobile viewport


class BidiIsolationProcessor(Treeprocessor):
    def run(self, root: Element) -> None:
        if root.tag == "code":
            set_wrapping_class(root)
        if root.tag in ("code", "pre", "bdi"):
            return
        root.text, children = isolate_ltr_runs(root.text)
        for child in root:
            self.run(child)
            child.tail, tail_elements = isolate_ltr_runs(child.tail)
            children += [child, *tail_elements]
        root[:] = children


def isolate_ltr_runs(text: str | None) -> tuple[str | None, list[Element]]:
    """Return the prefix of text before its first left-to-right run, and a <bdi> for each run."""
    matches = [match for match in LTR_RUN_PATTERN.finditer(text or "") if match[1]]
    if not text or not matches:
        return text, []
    tail_ends = [*(match.start() for match in matches[1:]), len(text)]
    elements = []
    for match, tail_end in zip(matches, tail_ends, strict=True):
        element = Element("bdi", dir="ltr")
        element.text, element.tail = match[1], text[match.end() : tail_end]
        set_wrapping_class(element)
        elements.append(element)
    return text[: matches[0].start()], elements


def set_wrapping_class(element: Element) -> None:
    """Keep element in one box: a line break inside it would make its brackets look mirrored."""
    text = element.text or ""
    if len(text) <= MAX_NOWRAP_LENGTH:
        element.set("class", "nowrap")
    elif "(" in text or "[" in text:
        # An inline block wraps internally, but allows a line break before an adjacent comma.
        element.set("class", "inline-block")

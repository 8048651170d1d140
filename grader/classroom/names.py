"""Normalize students' names, for comparison and for display."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile

from grader.i18n import escape_nonprintable

ARABIC_TO_PERSIAN_LETTERS = str.maketrans("يك", "یک")


def normalize_name(name: str) -> str:
    """Return the words of `name`, independent of letter case, punctuation and keyboard layout."""
    folded_name = unicodedata.normalize("NFKC", name).casefold()
    folded_name = re.sub("['’\"]", "", folded_name.translate(ARABIC_TO_PERSIAN_LETTERS))
    return " ".join(re.findall(r"[^\W_]+", folded_name))


def compact_name(name: str) -> str:
    """Also remove the spaces, as Canvas does in a file name."""
    return normalize_name(name).replace(" ", "")


def sanitize_text(text: str) -> str:
    """Escape untrusted `text` for display, in the same Unicode form on every file system."""
    return escape_nonprintable(unicodedata.normalize("NFC", text))


def strip_common_ends(sequences: Sequence[list[str]]) -> list[list[str]]:
    """Remove the leading and the trailing items that all `sequences` share."""
    stripped_sequences = list(sequences)
    for _ in ("prefix", "suffix"):
        columns = zip(*stripped_sequences, strict=False)
        common_count = len(list(takewhile(lambda items: len(set(items)) == 1, columns)))
        stripped_sequences = [items[common_count:][::-1] for items in stripped_sequences]
    return stripped_sequences

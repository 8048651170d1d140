"""Parse the values that an instructor types. Each function raises ValueError with the fix."""

import math
import re
import unicodedata
from decimal import Decimal

from grader.classroom.adjustments import Amount, LatePolicy
from grader.classroom.durations import SECONDS_PER_DAY, extract_duration
from grader.classroom.names import normalize_name
from grader.classroom.spreadsheet import parse_number

MAX_DAY_COUNT = 10_000
AMOUNT_PATTERN = re.compile(
    r"(?P<sign>[-−–+]?)\s*(?P<leading_percent>[%٪]?)\s*(?P<number>[\d.,٫]{1,24})\s*"
    r"(?:(?P<percent>[%٪]|percent)|points?|pts?|marks?|نمره|درجة|درجات|/\s*(?P<total>\d+))?",
    re.IGNORECASE,
)
TRUE_WORDS = normalize_name("yes y true x ex excused wahr vrai verdadero ja oui sí بله آری نعم")
FALSE_WORDS = normalize_name("no n false falsch faux falso nein non none خیر نه لا")
LANGUAGE_WORDS = {
    "en": "en english انگلیسی الإنجليزية",
    "fa": "fa persian farsi فارسی الفارسية",
    "ar": "ar arabic عربی العربية",
}


def clean_cell(cell: str) -> str:
    """Remove what is invisible, and the apostrophe that makes a spreadsheet keep +2 as text."""
    visible_text = "".join(char for char in cell if unicodedata.category(char) != "Cf")
    text = unicodedata.normalize("NFKC", visible_text).strip().removeprefix("'")
    return "" if text.casefold() in ("-", "–", "—", "n/a") else text


def clean_comment(cell: str) -> str:
    """Remove the characters that a report would show as escape sequences."""
    lines = (" ".join(line.split()) for line in cell.splitlines())
    return "".join(char for char in "\n".join(lines) if char.isprintable() or char in "\n\u200c")


def parse_amount(text: str) -> Amount:
    match = AMOUNT_PATTERN.fullmatch(text)
    if not match or (value := parse_number(match["number"])) is None or value > 10**6:
        raise ValueError("Write points or a percentage, such as 2, 1.5 or 10%.")
    if match["sign"] not in ("", "+"):
        value = -value
    if total := int(match["total"] or 0):
        return Amount(100 * value / total, is_percentage=True)
    return Amount(value, bool(match["percent"] or match["leading_percent"]))


def parse_boolean(text: str) -> bool:
    if text in ("✓", "✔") or normalize_name(text) in TRUE_WORDS.split():
        return True
    if normalize_name(text) in FALSE_WORDS.split():
        return False
    if (number := parse_number(text)) not in (0, 1):
        raise ValueError("Write yes or no.")
    return bool(number)


def parse_days(text: str) -> float:
    """Return seconds. A number without a unit counts days."""
    # A spreadsheet may have saved a date as its serial number, such as 46397.
    if (days := parse_number(text.removeprefix("+"))) is not None and days <= MAX_DAY_COUNT:
        return float(days * SECONDS_PER_DAY)
    seconds, remaining_text = extract_duration(text)
    if seconds is None or remaining_text.strip(" ,+") not in ("", "and", "و"):
        raise ValueError("Write a number of days, or a duration such as 36 hours, not a date.")
    return seconds


def parse_extension(text: str) -> float:
    """Return seconds. "yes" waives any lateness."""
    if re.search(r"\d", text):
        return parse_days(text)
    try:
        return math.inf if parse_boolean(text) else 0
    except ValueError:
        raise ValueError("Write a number of days, or yes to waive any lateness.") from None


def parse_language(text: str) -> str:
    word = normalize_name(text).partition(" ")[0]  # fa-IR is Persian too
    for lang, words in LANGUAGE_WORDS.items():
        if word in normalize_name(words).split():
            return lang
    raise ValueError(f"Write one of {', '.join(LANGUAGE_WORDS)}.")


def parse_late_policy(text: str) -> LatePolicy | None:
    """`text` is such as "10%", "2" or "10%/day". Return None if nothing is deducted."""
    amount_text, suffix_count = re.subn(r"(?i)\s*(/|per|a)\s*day$", "", clean_cell(text))
    try:
        amount = parse_amount(amount_text) if amount_text else Amount(Decimal(0))
    except ValueError:
        raise ValueError("Write points or a percentage, such as 2, 10% or 10%/day.") from None
    penalty = Amount(abs(amount.value), amount.is_percentage)
    return LatePolicy(penalty, bool(suffix_count)) if penalty.value else None

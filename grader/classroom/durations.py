"""Parse durations such as "2 days 3 hours", as Moodle writes them and as instructors type them."""

import re

from grader.classroom.names import normalize_name
from grader.classroom.spreadsheet import parse_number

SECONDS_PER_DAY = 24 * 60 * 60
# English, Persian, Arabic, German, French and Spanish, without the Arabic article.
UNIT_WORDS = {
    365 * SECONDS_PER_DAY: "year years سال سنة سنوات jahr jahre an ans année années año años",
    7 * SECONDS_PER_DAY: "w week weeks هفته أسبوع أسابيع",
    SECONDS_PER_DAY: "d day days روز يوم يوما أيام ايام tag tage jour jours día días",
    3600: "h hr hrs hour hours ساعت ساعة ساعات stunde stunden heure heures hora horas",
    60: "min mins minute minutes دقیقه دقيقة دقائق minuten minuto minutos",
    1: "s sec secs second seconds ثانیه ثانية ثوان ثواني sekunde sekunden sek segundo segundos",
}
UNIT_SECONDS = {
    word: seconds for seconds, words in UNIT_WORDS.items() for word in normalize_name(words).split()
}
TERM_PATTERN = re.compile(r"(?<![\d.,٫:])(\d+(?:[.,٫]\d+)?)\s*([^\W\d_]+)")


def extract_duration(text: str) -> tuple[int | None, str]:
    """Return the seconds that `text` names, or None, and the text without those terms."""
    term_seconds = []

    def remove_term(match: re.Match[str]) -> str:
        count = parse_number(match[1])
        unit_seconds = UNIT_SECONDS.get(normalize_name(match[2]).removeprefix("ال"))
        if count is None or unit_seconds is None:
            return match[0]
        term_seconds.append(int(count * unit_seconds))
        return ""

    remaining_text = TERM_PATTERN.sub(remove_term, text)
    return sum(term_seconds) if term_seconds else None, remaining_text

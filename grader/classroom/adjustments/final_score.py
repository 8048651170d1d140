"""Compute a final score, with the reasons why it differs from what the checks gave."""

import math
from dataclasses import dataclass
from decimal import Decimal

from grader.classroom.adjustments import Adjustment, LatePolicy
from grader.classroom.durations import SECONDS_PER_DAY
from grader.classroom.lms import Lateness
from grader.classroom.spreadsheet import format_number, round_number
from grader.i18n import format_message

type Reason = tuple[str, dict[str, str]]  # a key of grade.toml, and the values of its placeholders


@dataclass(frozen=True)
class FinalScore:
    score: Decimal | None = None  # None if the student is flagged or excused
    reasons: tuple[Reason, ...] = ()
    is_duration_assumed: bool = False  # whether the score depends on a duration that is unknown

    def format_reasons(self, lang: str) -> list[str]:
        return [format_message(lang, f"grade.{key}", **values) for key, values in self.reasons]


def compute_final_score(
    raw_score: int | None,
    max_score: int,
    lateness: Lateness,
    adjustment: Adjustment,
    late_policy: LatePolicy | None,
) -> FinalScore:
    """An override replaces the raw score and the late penalty. Bonuses and penalties then apply."""
    if adjustment.is_excused:
        return FinalScore(None, (("excused", {}),))
    reasons: list[Reason] = []
    is_duration_assumed = False
    if adjustment.override:
        score = adjustment.override.compute_points(max_score)
        reasons.append(("override", {"points": format_number(score)}))
    elif raw_score is None:
        return FinalScore()
    else:
        score = Decimal(raw_score)
        is_late = lateness.is_late if adjustment.late_seconds is None else adjustment.late_seconds
        if late_policy and is_late:
            seconds = adjustment.late_seconds or lateness.seconds
            day_count = _count_late_days(seconds, adjustment.extension_seconds or 0)
            points = late_policy.penalty.compute_points(max_score)
            points = min(score, points * (day_count if late_policy.is_per_day else bool(day_count)))
            score -= points
            key = "late_days" if late_policy.is_per_day and seconds else "late"
            values = {"points": format_number(points), "days": str(day_count)}
            reasons.append((key, values) if day_count else ("extension", {}))
            extension_seconds = adjustment.extension_seconds
            is_duration_assumed = not seconds and (
                math.isfinite(extension_seconds) if extension_seconds else late_policy.is_per_day
            )
    for change in adjustment.changes:
        points = change.compute_points(max_score)
        score += points
        key = "bonus" if points > 0 else "penalty"
        reasons.append((key, {"points": format_number(abs(points))}))
    return FinalScore(round_number(max(score, Decimal(0))), tuple(reasons), is_duration_assumed)


def _count_late_days(late_seconds: float | None, extension_seconds: float) -> int:
    """A started day counts. An unknown duration is one day, which any extension covers."""
    if late_seconds is None:
        return 0 if extension_seconds else 1
    return math.ceil(max(late_seconds - extension_seconds, 0) / SECONDS_PER_DAY)

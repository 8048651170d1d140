"""The instructor's changes to scores: adjustments.csv and the late policy."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Amount:
    """Points, or a percentage of the maximum score."""

    value: Decimal
    is_percentage: bool = False

    def compute_points(self, max_score: int) -> Decimal:
        return self.value * max_score / 100 if self.is_percentage else self.value


@dataclass(frozen=True)
class Adjustment:
    """All the rows of adjustments.csv that name one student."""

    override: Amount | None = None
    changes: tuple[Amount, ...] = ()  # a penalty is negative
    extension_seconds: float | None = None  # infinite if all lateness is waived
    late_seconds: float | None = None  # replaces what the LMS says
    is_excused: bool = False
    comments: tuple[str, ...] = ()
    lang: str | None = None


@dataclass(frozen=True)
class LatePolicy:
    penalty: Amount
    is_per_day: bool

"""The class page: flagged students, the score distribution, and what to teach again."""

import math
import re
import statistics
from collections import Counter
from typing import NamedTuple
from urllib.parse import quote

from grader.classroom.grades import ClassGrades, GradeRow
from grader.classroom.spreadsheet import format_number
from grader.i18n import escape_nonprintable
from grader.report.templating import render_template

MAX_BIN_COUNT = 21
MAX_TABLE_ROW_COUNT = 10
# A run of right-to-left words. Unless each is isolated, two adjacent names are displayed swapped.
RTL_RUN_PATTERN = re.compile(r"({0}(?:[ \u200c]*{0})*)".format(r"[\u0590-\u08ff\ufb1d-\ufefc]"))


class CauseGroup(NamedTuple):
    """The students who lost points on one task for one cause."""

    task_id: str
    cause_id: str
    message: str  # what the first of them was told
    rows: list[GradeRow]


def render_class_page(grades: ClassGrades, course_version: str, notices: list[str]) -> bytes:
    scores = grades.scores
    return render_template(
        "class.html",
        "en",
        grades=grades,
        course_version=course_version,
        notices=notices,
        scored_count=len(scores),
        mean_score=statistics.fmean(scores or [0]),
        median_score=statistics.median(scores or [0]),
        histogram=_build_histogram(scores, grades.max_score),
        hardest_tasks=_rank_tasks(grades)[:MAX_TABLE_ROW_COUNT],
        cause_groups=_rank_causes(grades),
        format_number=format_number,
        quote_url=quote,
        split_rtl_runs=RTL_RUN_PATTERN.split,
    ).encode()


def _build_histogram(scores: list[float], max_score: int) -> list[tuple[str, int]]:
    """Return each bin's label and student count, highest first. The first includes bonuses."""
    bin_width = math.ceil((max_score + 1) / MAX_BIN_COUNT)
    counts_by_bin = Counter(min(int(score), max_score) // bin_width for score in scores)
    bins = [
        (bin_start, min(bin_start + bin_width - 1, max_score))
        for bin_start in range(0, max_score + 1, bin_width)
    ]
    return [
        (
            f"{bin_start}–{bin_end}" if bin_end > bin_start else str(bin_start),
            counts_by_bin[bin_start // bin_width],
        )
        for bin_start, bin_end in reversed(bins)
    ]


def _rank_tasks(grades: ClassGrades) -> list[tuple[str, float]]:
    """Return the id and the fraction of points earned of each task that lost any, lowest first."""
    score_fractions = [
        (task.id, grades.score_totals[task.id] / grades.max_score_totals[task.id])
        for task in grades.tasks
        if grades.score_totals[task.id] < grades.max_score_totals[task.id]
    ]
    return sorted(score_fractions, key=lambda item: item[1])


def _rank_causes(grades: ClassGrades) -> list[CauseGroup]:
    """Return the largest group first."""
    groups = []
    for cause, entries in grades.causes.items():
        entries.sort(key=lambda entry: entry[0].submitter.display_name)
        message = escape_nonprintable(entries[0][1], "\n")
        groups.append(CauseGroup(*cause, message, [row for row, _ in entries]))
    return sorted(groups, key=lambda group: (-len(group.rows), group.task_id, group.cause_id))

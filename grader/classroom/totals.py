"""Combine the output directories of several assignments into a weighted term gradebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from grader.classroom.names import sanitize_text, strip_common_ends
from grader.classroom.roster import Roster
from grader.classroom.spreadsheet import escape_formula, format_number, parse_number, render_csv
from grader.classroom.store.directory import back_up_file
from grader.classroom.stored_class import load_stored_class
from grader.classroom.term_students import TermStudent, match_term_students
from grader.course import Course
from grader.errors import GraderError


@dataclass(frozen=True)
class Assignment:
    title: str
    weight: Decimal
    max_score: int
    has_unlisted_group: bool


def write_totals(course: Course, arguments: Sequence[str], output_path: Path) -> str:
    """Each of `arguments` is DIRECTORY or DIRECTORY=WEIGHT. Return a summary."""
    directories, weights = zip(*map(_parse_argument, arguments), strict=True)
    if None in weights and any(weight is not None for weight in weights):
        raise GraderError("Give every directory a weight, or none to weigh them by their points.")
    if len({directory.resolve() for directory in directories}) < len(directories):
        raise GraderError("A directory is named twice.")
    path_parts = strip_common_ends([list(directory.resolve().parts) for directory in directories])
    assignments, class_rows = [], []
    for directory, weight, parts in zip(directories, weights, path_parts, strict=True):
        stored_class = load_stored_class(course, directory)
        if not stored_class.state.is_complete:
            raise GraderError(
                f"The last run into {directory} did not finish, so it may lack grades. "
                "Run that command again."
            )
        rows = stored_class.class_list.rows
        max_score = max((row.max_score for row in rows), default=0)
        title = "/".join(parts) or directory.resolve().name
        weight = Decimal(max_score) if weight is None else weight
        has_unlisted_group = any(row.is_unlisted_group for row in rows)
        assignments.append(Assignment(sanitize_text(title), weight, max_score, has_unlisted_group))
        class_rows.append((rows, Roster(stored_class.state.roster)))
    if not (total_weight := sum(assignment.weight for assignment in assignments)):
        raise GraderError("Every weight is 0.")
    header = ["student", "id", *(each.title for each in assignments), "total", "notes"]
    table = [_create_row(student, assignments) for student in match_term_students(class_rows)]
    lines = [
        f"{each.title}: out of {each.max_score}, "
        f"{format_number(100 * each.weight / total_weight)}% of the total."
        for each in assignments
    ]
    lines.append(f"Students: {len(table)}. The total is out of 100.")
    lines += [f"No total for {name}: {notes}" for name, *_, total, notes in table if not total]
    content = render_csv([map(escape_formula, cells) for cells in [header, *table]])
    if output_path.exists() and output_path.read_bytes() != content:
        lines.append(f"{output_path.name} is backed up as {back_up_file(output_path).name}.")
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_bytes(content)
    return "\n".join([*lines, f"Wrote {output_path}"])


def _parse_argument(argument: str) -> tuple[Path, Decimal | None]:
    directory, separator, weight_text = argument.rpartition("=")
    if not separator or Path(argument).is_dir():
        return Path(argument), None
    if (weight := parse_number(weight_text.removesuffix("%"))) is None:
        raise GraderError(f"The weight in {argument} is not a number such as 20 or 0.2.")
    return Path(directory), weight


def _create_row(student: TermStudent, assignments: list[Assignment]) -> list[str]:
    """Missing work counts as zero, an excusal not at all, and a flag leaves the total empty."""
    cells, notes = [], []
    weighted_sum = total_weight = Decimal(0)
    is_decided = not student.is_ambiguous
    is_group = any(row.is_unlisted_group for row in student.rows.values())
    for index, assignment in enumerate(assignments):
        row = student.rows.get(index)
        if row and row.status == "excused":
            cells.append("EX")
            continue
        total_weight += assignment.weight
        if row and row.score is not None:
            fraction = row.score / (row.max_score or 1)
            cells.append(format_number(fraction * assignment.max_score))
            weighted_sum += assignment.weight * fraction
        elif row and row.owner:
            cells.append("")
            notes.append(f"Flagged in {assignment.title}.")
            is_decided = False
        elif assignment.has_unlisted_group and not is_group:
            cells.append("")
            notes.append(f"May be in a group of {assignment.title} whose members are not known.")
            is_decided = False
        else:
            cells.append("0")
            notes.append(f"Nothing in {assignment.title}.")
    if student.is_ambiguous:
        notes.append("Cannot be told from a namesake. Grade with --gradebook, which has their ids.")
    if not total_weight:
        notes.append("Excused from everything.")
    total = 100 * weighted_sum / total_weight if is_decided and total_weight else None
    identity = map(sanitize_text, (student.name, student.id))
    return [*identity, *cells, format_number(total), " ".join(notes)]

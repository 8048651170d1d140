"""Recognize one student in the rows of several assignments."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from grader.classroom.grades import GradeRow
from grader.classroom.names import compact_name, normalize_name, strip_common_ends
from grader.classroom.roster import Roster


@dataclass(eq=False)
class TermStudent:
    name: str
    id: str = ""  # one that stays the same all term, if there is any
    rows: dict[int, GradeRow] = field(default_factory=dict)  # by assignment index
    is_ambiguous: bool = False  # whether a namesake may have some of this student's grades


@dataclass(frozen=True)
class Appearance:
    """One row, with what may identify its student in another assignment."""

    assignment_index: int
    row: GradeRow
    name: str
    ids: tuple[tuple[str, str], ...]  # each with its kind: "canvas", "gradescope" or "email"
    section: str

    @property
    def name_key(self) -> str:
        return compact_name(self.name) or self.name


def match_term_students(assignments: list[tuple[list[GradeRow], Roster]]) -> list[TermStudent]:
    """Match by id where there is one, else by a unique name, else by name and section."""
    appearances = [
        *_list_appearances(index, rows, roster) for index, (rows, roster) in enumerate(assignments)
    ]
    students_by_key: dict[str, TermStudent] = {}
    students: list[TermStudent] = []

    def add_appearance(appearance: Appearance, keys: list[str]) -> TermStudent:
        student = next((students_by_key[key] for key in keys if key in students_by_key), None)
        if student is None or appearance.assignment_index in student.rows:
            student_id = appearance.ids[0][1] if appearance.ids else ""
            namesake, student = student, TermStudent(appearance.name, student_id)
            if namesake:
                namesake.is_ambiguous = student.is_ambiguous = True
            students.append(student)
        student.rows[appearance.assignment_index] = appearance.row
        students_by_key.update(dict.fromkeys(keys, student))
        return student

    students_by_name = defaultdict(set)
    for appearance in appearances:
        if appearance.ids:
            keys = [f"{kind} {student_id.casefold()}" for kind, student_id in appearance.ids]
            students_by_name[appearance.name_key].add(add_appearance(appearance, keys))
    name_counts = Counter((each.assignment_index, each.name_key) for each in appearances)
    shared_names = {name for (_, name), count in name_counts.items() if count > 1}
    for name, namesakes in students_by_name.items():
        if len(namesakes) > 1:
            shared_names.add(name)
        else:
            [students_by_key[f"name {name}"]] = namesakes
    for appearance in appearances:
        if not appearance.ids:
            name, section = appearance.name_key, appearance.section
            keys = [f"name {name}"] if name not in shared_names else [f"section {section} {name}"]
            student = add_appearance(
                appearance, keys if name not in shared_names or section else []
            )
            if name in shared_names:
                student.name = f"{appearance.name} ({section or appearance.row.submitter.id})"
                students_by_name[name].add(student)
    for name in shared_names:
        _mark_ambiguous(students_by_name[name])
    return sorted(students, key=lambda student: (student.name.casefold(), student.id))


def _mark_ambiguous(namesakes: set[TermStudent]) -> None:
    """Two namesakes who never appear in the same assignment may be one student."""
    for student in namesakes:
        student.is_ambiguous |= any(
            not (student.id and other.id) and student.rows.keys().isdisjoint(other.rows)
            for other in namesakes
        )


def _list_appearances(index: int, rows: list[GradeRow], roster: Roster) -> list[Appearance]:
    # week1/section-a and week2/section-a are one section: it is what differs within an assignment.
    sources = sorted({row.submitter.source for row in rows} - {""})
    section_words = strip_common_ends([normalize_name(source).split() for source in sources])
    sections = dict(zip(sources, map(" ".join, section_words), strict=True))
    appearances = []
    for row in rows:
        submitter = row.submitter
        name, ids = submitter.name, [("email", submitter.email)]
        if submitter.download_format in ("canvas", "gradescope"):
            is_temporary = submitter.id.startswith(("anon_", "submission_"))
            ids.insert(0, (submitter.download_format, "" if is_temporary else submitter.id))
        if len(students := roster.match_students(submitter)) == 1:
            [student] = students
            name = name if "?" in student.name else student.full_name
            # Moodle's ids change with each assignment, and its other columns need not be unique.
            ids = [("canvas", student.id), *ids] if student.download_format == "canvas" else ids
            ids += [("email", account) for account in student.accounts if "@" in account]
        section = sections.get(submitter.source, "")
        known_ids = tuple((kind, student_id) for kind, student_id in ids if student_id)
        appearances.append(Appearance(index, row, name, known_ids, section))
    return appearances

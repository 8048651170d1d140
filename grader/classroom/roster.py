"""The students that gradebooks list, matched with the submitters of a download."""

from collections import defaultdict
from collections.abc import Iterable

from grader.classroom.lms import Lateness, moodle
from grader.classroom.lms.gradebook import GradebookStudent, is_group_name
from grader.classroom.names import compact_name, normalize_name
from grader.classroom.submitter import Submitter


class Roster:
    def __init__(self, students: Iterable[GradebookStudent] = ()) -> None:
        self.students = list(students)
        self._index = defaultdict(list)  # by "id …", "name …", "account …" or "group …"
        for student in self.students:
            keys = {f"id {student.id}", f"name {normalize_name(student.full_name)}"}
            keys |= {f"account {account.casefold()}" for account in student.accounts}
            for key in keys | {f"group {compact_name(student.group)}"}:
                if key.partition(" ")[2]:
                    self._index[key].append(student)
        self._has_groups = any(student.group for student in self.students)

    def match_students(self, submitter: Submitter) -> list[GradebookStudent]:
        """Return every student who may be `submitter`. Several are ambiguous."""
        download_format, student_id = submitter.download_format, submitter.id
        if download_format == "directory":
            keys = [f"account {submitter.name.casefold()}", f"id {submitter.name}"]
            return self._find_students(*keys, f"name {normalize_name(submitter.name)}")
        account_keys = [f"account {text.casefold()}" for text in (student_id, submitter.email)]
        if download_format == "gradescope":
            return self._find_students(*account_keys)
        # A Moodle group's directory has the group's id, which may equal some participant's id.
        students = [
            student
            for student in self._find_students(f"id {student_id}")
            if download_format in (student.download_format, "unknown")
            if student.download_format != "moodle"
            or moodle.is_same_participant(student, submitter.name)
        ]
        if students or download_format != "unknown":
            return students
        return self._find_students(*account_keys)

    def find_group_members(self, submitter: Submitter) -> list[GradebookStudent]:
        """Return the members, if `submitter` is named after exactly one group."""
        members = self._find_students(f"group {compact_name(submitter.name)}")
        if len({member.group for member in members}) > 1:  # such as "Team 1.1" and "Team 11"
            name = submitter.name.casefold()
            members = [member for member in members if member.group.casefold() == name]
        if submitter.download_format == "canvas":  # the id is that of one member
            return members if any(member.id == submitter.id for member in members) else []
        return members

    def is_unlisted_group(self, submitter: Submitter) -> bool:
        """Whether `submitter`, for which no members were found, is nevertheless a group."""
        students = self.match_students(submitter)
        if not students and is_group_name(submitter.name):
            return True
        if submitter.download_format == "canvas":
            letters = sorted(compact_name(submitter.name))
            return any(
                "?" not in student.name and sorted(compact_name(student.name)) != letters
                for student in students
            )
        if submitter.download_format != "moodle" or students:
            return False
        id_owners = self._find_students(f"id {submitter.id}")
        has_id_collision = any(student.download_format == "moodle" for student in id_owners)
        return not submitter.id or self._has_groups or has_id_collision

    def get_lateness(self, submitter: Submitter) -> Lateness:
        """Members of a group differ only if some have an extension, so the least one counts."""
        students = self.find_group_members(submitter)
        if not students and len(students := self.match_students(submitter)) != 1:
            return Lateness()
        return min(
            (student.lateness for student in students),
            key=lambda lateness: (bool(lateness.is_late), lateness.seconds or 0),
        )

    def has_match(self, submitter: Submitter) -> bool:
        return bool(self.find_group_members(submitter) or self.match_students(submitter))

    def _find_students(self, *keys: str) -> list[GradebookStudent]:
        return list(dict.fromkeys(*self._index.get(key, []) for key in keys))


def merge_students(
    old_students: list[GradebookStudent], new_students: list[GradebookStudent]
) -> list[GradebookStudent]:
    """A gradebook may cover only one section, so the students of earlier ones are kept."""
    students = {
        (student.download_format, student.id or student.accounts): student
        for student in old_students + new_students
    }
    return list(students.values())

"""Find the student whom an instructor names, in a spreadsheet or on the command line."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from grader.classroom.names import compact_name, normalize_name, sanitize_text
from grader.classroom.roster import Roster
from grader.classroom.submitter import Submitter
from grader.errors import GraderError

# What a spreadsheet leaves of a name outside its code page, or of a long number.
MANGLED_CELL_PATTERN = re.compile(r".*\?.*|\d[.,]?\d*E\+\d+", re.DOTALL)


class StudentLookup:
    def __init__(self, submitters: Iterable[Submitter], roster: Roster) -> None:
        self._submitters, self._roster = list(submitters), roster
        self._exact_indices = {each.display_name: i for i, each in enumerate(self._submitters)}

    @cached_property
    def _indices(self) -> dict[str, set[int]]:
        """The indices of the submitters, by each of their normalized aliases."""
        indices = defaultdict(set)
        for index, submitter in enumerate(self._submitters):
            names = [submitter.name]
            aliases = [submitter.display_name, submitter.email, submitter.file_stem]
            aliases.append(sanitize_text(submitter.id))
            if len(students := self._roster.match_students(submitter)) == 1:
                names.append(students[0].full_name)
                aliases += [students[0].name, students[0].id, *students[0].accounts]
            for name in names:  # "First Last" and "Last, First" name the same student
                words = normalize_name(name).split()
                aliases += [" ".join(words[i:] + words[:i]) for i in range(len(words))]
            for key in filter(None, map(_normalize_alias, {*aliases, submitter.group})):
                indices[key].add(index)
        return indices

    def find_matches(self, name: str, student_id: str = "") -> list[Submitter]:
        """Return those who match both, of which either may be empty or mangled."""
        index_sets = []
        for text, is_name in ((name, True), (student_id, False)):
            if is_name and text in self._exact_indices:
                index_sets.append({self._exact_indices[text]})
            elif (key := _normalize_alias(text)) and not MANGLED_CELL_PATTERN.fullmatch(text):
                index_sets.append(self._indices.get(key, set()))
        indices = set.intersection(*index_sets) if index_sets else set()
        return [self._submitters[index] for index in sorted(indices)]

    def select_students(self, name: str, student_id: str = "") -> list[Submitter]:
        """Return one student, or the members of the group `name`. Raise GraderError otherwise."""
        matches = self.find_matches(name, student_id)
        label = sanitize_text(f"“{name or student_id}”")
        label += sanitize_text(f" with the id {student_id}") if name and student_id else ""
        if not matches:
            raise GraderError(f"No student matches {label}. Use a name or an id from grades.csv.")
        is_group = all(name and compact_name(each.group) == compact_name(name) for each in matches)
        if len(matches) > 1 and not is_group:
            names = "; ".join(submitter.display_name for submitter in matches)
            raise GraderError(f"Several students match {label}. Use one of these: {names}")
        return matches


def _normalize_alias(text: str) -> str:
    """A spreadsheet may have rewritten the id 007 as 7, 7.00 or 1,007."""
    if match := re.fullmatch(r"(\d{1,30}|\d{1,3}(?:[,.\s]\d{3})+)(?:[.,]0{1,2})?", text.strip()):
        return str(int(re.sub(r"\D", "", match[1])))
    return compact_name(text)

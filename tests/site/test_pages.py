"""The Markdown sources: translations match the English structure, and doctests pass."""

import doctest
import re
import tomllib

import pytest

from grader.i18n import LANGUAGES, RIGHT_TO_LEFT_LANGUAGES
from grader.paths import PROJECT_DIRECTORY
from tests.support import COURSE

DOCS_DIRECTORY = PROJECT_DIRECTORY / "docs"
PAGE_NAMES = sorted(path.name for path in DOCS_DIRECTORY.glob("en/*.md"))
CODE_BLOCK_PATTERN = r"(?s)```.*?```"
HEADING_PATTERN = r"(?m)^(#+) .*?(?:\{#(\w+)\})?$"
# Elements that each translated section preserves. Matches are removed before the next pattern.
ORDERED_PATTERNS = {
    "code blocks": CODE_BLOCK_PATTERN,
    "directives": r"(?m)^ *::: .*",
    "admonitions": r"(?m)^ *(?:!!!|\?\?\?) \w+",
    "list items and table rows": r"(?m)^ *(?:- |\d+\. |\|)",
}
UNORDERED_PATTERNS = {
    "code": r"`[^`]+`",
    "formulas": r"\$\$[^$]+\$\$|\$[^$]+\$",
    "values": r"\[\[.*?\]\]",
    "links": r"\]\(.*?\)",
    # A single digit may be spelled out.
    "numbers": r"\d+(?:[.,/]\d+)+|\d{2,}",
}


def read_source(language, file_name):
    return (DOCS_DIRECTORY / language / file_name).read_text("utf-8")


def split_sections(text):
    """Return (level, anchor, body) for each heading in text."""
    escaped_text = re.sub(CODE_BLOCK_PATTERN, lambda block: block[0].replace("\n#", "\n #"), text)
    _, *parts = re.split(HEADING_PATTERN, escaped_text)
    return list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))


def strip_markup(text):
    for pattern in (ORDERED_PATTERNS | UNORDERED_PATTERNS).values():
        text = re.sub(pattern, " ", text)
    return text


def extract_markup(text):
    matches_by_element = {}
    for name, pattern in (ORDERED_PATTERNS | UNORDERED_PATTERNS).items():
        matches = re.findall(pattern, text)
        matches_by_element[name] = matches if name in ORDERED_PATTERNS else set(matches)
        text = re.sub(pattern, " ", text)
    return matches_by_element


@pytest.mark.parametrize("language", RIGHT_TO_LEFT_LANGUAGES)
def test_translation_has_same_pages_as_english(language):
    assert sorted(path.name for path in DOCS_DIRECTORY.glob(f"{language}/*.md")) == PAGE_NAMES


@pytest.mark.parametrize("file_name", PAGE_NAMES)
@pytest.mark.parametrize("language", RIGHT_TO_LEFT_LANGUAGES)
def test_translation_preserves_anchors_markup_and_numbers(language, file_name):
    english_sections, translated_sections = (
        split_sections(read_source("en", file_name)),
        split_sections(read_source(language, file_name)),
    )
    assert [section[:2] for section in translated_sections] == [
        section[:2] for section in english_sections
    ]
    assert english_sections
    for (_, anchor, english_text), (*_, text) in zip(
        english_sections, translated_sections, strict=True
    ):
        assert extract_markup(text) == extract_markup(english_text), (
            f"markup differs in section #{anchor}"
        )


@pytest.mark.parametrize("file_name", PAGE_NAMES)
@pytest.mark.parametrize("language", RIGHT_TO_LEFT_LANGUAGES)
def test_translation_is_complete_and_has_no_foreign_letters(language, file_name):
    text = read_source(language, file_name)
    for (_, anchor, english_text), (*_, translated_text) in zip(
        split_sections(read_source("en", file_name)), split_sections(text), strict=True
    ):
        english_letter_count = len(re.findall("[A-Za-z]", strip_markup(english_text)))
        assert len(re.findall("[ء-ی]", translated_text)) >= english_letter_count / 3, anchor
    foreign_letter_pattern = {"fa": "[يكة]", "ar": "[یک]"}[language]
    assert re.findall(foreign_letter_pattern, re.sub(r'<bdi lang=".*?</bdi>', "", text)) == []


@pytest.mark.parametrize("language", RIGHT_TO_LEFT_LANGUAGES)
def test_translation_has_same_string_keys_as_english(language):
    def get_string_keys(locale):
        tables = tomllib.loads(read_source(locale, "strings.toml"))
        return [f"{table}.{key}" for table in tables for key in tables[table]]

    assert get_string_keys(language) == get_string_keys("en")


@pytest.mark.parametrize("file_name", PAGE_NAMES)
def test_every_heading_has_unique_anchor(file_name):
    anchors = [anchor for _, anchor, _ in split_sections(read_source("en", file_name))]
    assert anchors
    assert None not in anchors
    assert len(set(anchors)) == len(anchors)


@pytest.mark.parametrize("task", COURSE.tasks.values(), ids=COURSE.tasks)
def test_task_section_has_warning_and_task_directive(task):
    section = (
        read_source("en", f"{task.exercise}.md").partition(f"{{#{task.name}}}")[2].split("\n## ")[0]
    )
    assert "!!! warning" in section
    assert f"::: task {task.id}\n" in section


@pytest.mark.parametrize("language", LANGUAGES)
def test_pages_contain_no_hardcoded_result_or_solution_code(language):
    solution_source = "\n".join(
        path.read_text("utf-8") for path in PROJECT_DIRECTORY.glob("solutions/*.py")
    )
    solution_expressions = re.findall(
        r"(?m)^ +(?:return|\w+ =) (\S*[(\[].{20,}?)(?:  #.*)?$", solution_source
    )
    assert len(solution_expressions) > 30
    for file_name in PAGE_NAMES:
        text = read_source(language, file_name)
        assert re.findall(r"\d\.\d{3}\b", re.sub(r"\]\(.*?\)", "", text)) == [], file_name
        assert [expression for expression in solution_expressions if expression in text] == [], (
            file_name
        )


@pytest.mark.parametrize(
    "file_name", [file_name for file_name in PAGE_NAMES if ">>>" in read_source("en", file_name)]
)
def test_doctest_examples_pass(file_name):
    results = doctest.testfile(
        str(DOCS_DIRECTORY / "en" / file_name), module_relative=False, encoding="utf-8"
    )
    assert results.attempted > 0
    assert results.failed == 0

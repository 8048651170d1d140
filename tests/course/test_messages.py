"""The message catalogues are complete in every language, and contain no solution code."""

import ast
import re
from string import Formatter

import pytest

from grader.i18n import (
    LANGUAGES,
    RIGHT_TO_LEFT_LANGUAGES,
    TEXT_DIRECTORY,
    load_messages,
    read_table,
)
from grader.private.mistakes import get_task_mistakes, load_mistakes
from tests.support import COURSE, SOLUTIONS

MESSAGE_TOPICS = sorted({path.stem for path in TEXT_DIRECTORY.glob("*/*.toml")})
ARABIC_SCRIPT = re.compile("[\u0621-\u06d3]")
# Homoglyphs that belong to the other language's keyboard layout.
FOREIGN_LETTERS = {"fa": "\u064a\u0643\u0649\u0629", "ar": "\u06cc\u06a9\u067e\u0686\u0698\u06af"}

parametrize_language = pytest.mark.parametrize("lang", LANGUAGES)
parametrize_translation = pytest.mark.parametrize("lang", RIGHT_TO_LEFT_LANGUAGES)


def flatten_messages(value, key):
    if isinstance(value, str):
        return {key: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {**flatten_messages(child, f"{key}.{name}") for name, child in children}


def get_messages(lang, topics=MESSAGE_TOPICS):
    """Every string by its dotted key. An item of a list has its index as the last part."""
    return {
        key: text
        for name in topics
        for key, text in flatten_messages(
            read_table(TEXT_DIRECTORY / lang / f"{name}.toml"), name
        ).items()
    }


def find_placeholders(text):
    return {parts[1:] for parts in Formatter().parse(text) if parts[1] is not None}


def remove_code(text):
    return re.sub(r"`[^`]*`|\{[^}]*\}", "", text)


def remove_whitespace(text):
    return "".join(text.split())


def find_solution_expressions():
    """What each line of a task's solution computes, without the name that it gives the result."""
    expressions = set()
    for source in SOLUTIONS.values():
        for function in ast.parse(source).body:
            if not isinstance(function, ast.FunctionDef):
                continue
            for node in ast.walk(function):
                if isinstance(node, ast.Assign | ast.Return) and node.value:
                    expressions.add(remove_whitespace(ast.unparse(node)))
                    if isinstance(node.value, ast.Call | ast.BinOp | ast.Compare):
                        expressions.add(remove_whitespace(ast.unparse(node.value)))
    return expressions


@parametrize_language
def test_every_language_has_every_topic(lang):
    assert sorted(path.stem for path in (TEXT_DIRECTORY / lang).glob("*.toml")) == MESSAGE_TOPICS


@parametrize_translation
def test_keys_and_list_lengths_match_english(lang):
    assert get_messages(lang).keys() == get_messages("en").keys()


@parametrize_translation
def test_placeholders_match_english(lang):
    english_messages = get_messages("en")
    for key, text in get_messages(lang).items():
        assert find_placeholders(text) == find_placeholders(english_messages[key]), key


@parametrize_language
def test_messages_are_nonempty_with_balanced_backticks(lang):
    for key, text in get_messages(lang).items():
        assert text.strip(), key
        assert text.count("`") % 2 == 0, key


@parametrize_translation
def test_translations_use_their_own_alphabet(lang):
    english_messages = get_messages("en")
    for key, text in get_messages(lang).items():
        if re.search(
            "[a-z]", remove_code(english_messages[key])
        ):  # some entries are only punctuation
            prose_text = remove_code(text)
            assert len(ARABIC_SCRIPT.findall(prose_text)) > len(re.findall("[a-z]", prose_text)), (
                key
            )
        assert not set(text) & set(FOREIGN_LETTERS[lang]), key


@parametrize_translation
def test_code_in_rtl_messages_is_inside_backticks(lang):
    for key, text in get_messages(lang).items():
        assert not re.search(r"[_=*√\[\]]|(?<!\w)-\d|\d/\d", remove_code(text)), key


@parametrize_language
def test_mistake_message_keys_match_catalogue(lang):
    assert load_messages(lang, "mistakes").keys() == load_mistakes().keys()


@parametrize_language
def test_mistake_messages_are_unique_within_task(lang):
    for task in COURSE.tasks.values():
        texts = [load_messages(lang, "mistakes")[mistake.id] for mistake in get_task_mistakes(task)]
        assert len(set(texts)) == len(texts), task.id


@parametrize_language
def test_every_task_has_two_or_three_hints(lang):
    hints = {
        f"{exercise}.{task}": task_hints
        for exercise, tasks in load_messages(lang, "hints").items()
        for task, task_hints in tasks.items()
    }
    assert hints.keys() == COURSE.tasks.keys()
    for task, task_hints in hints.items():
        assert isinstance(task_hints, list), task
        assert 2 <= len(task_hints) <= 3, task


@parametrize_language
def test_hints_and_mistake_messages_have_no_placeholders(lang):
    for key, text in get_messages(lang, ["hints", "mistakes"]).items():
        assert not set(text) & set("{}"), key


@parametrize_language
def test_hints_and_mistake_messages_contain_no_solution_code(lang):
    expressions = find_solution_expressions()
    assert "x@w_down" in expressions
    for key, text in get_messages(lang, ["hints", "mistakes"]).items():
        assert not [
            expression for expression in expressions if expression in remove_whitespace(text)
        ], key

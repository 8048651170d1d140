"""The JUnit and Markdown reports, on student output that contains markup."""

import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from grader.i18n import LANGUAGES, format_message
from tests.support import STUBS, extend_solutions, override_function, write_sources

MARKUP_TEXT = "]]></pre></details><script>x</script>\n\n# Big ``` [a](b) ![c](d) **e** &amp; سلام"
pytestmark = pytest.mark.parametrize("lang", LANGUAGES)


@pytest.fixture
def reports(run_attnlab, tmp_path, lang):
    """The text of each report, by format."""
    body = (
        f"print({MARKUP_TEXT!r}, chr(0), chr(27), chr(0xFFFE))\nraise ValueError({MARKUP_TEXT!r})"
    )
    suffix = override_function("softmax", body) + override_function("causal_mask", body)
    sources = extend_solutions(attention=f"{suffix}raise ValueError({MARKUP_TEXT!r})") | {
        "sizing": STUBS["sizing"]
    }
    report_formats = ("json", "junit", "markdown")
    process = run_attnlab(
        *("grade", "attention", "sizing", "--public", "--lang", lang),
        *("--dir", write_sources(tmp_path / "work", sources)),
        *(f"--{name}={tmp_path / name}" for name in report_formats),
    )
    assert process.returncode == 0, process.stderr
    return {name: (tmp_path / name).read_text("utf-8") for name in report_formats}


def test_junit_has_testcase_per_task_and_preserves_student_output(reports):
    result, root = json.loads(reports["json"]), ElementTree.fromstring(reports["junit"])
    child_tags = {"passed": [], "failed": ["failure"], "todo": ["skipped"]}
    assert {task["status"] for task in result["tasks"]} == child_tags.keys()
    assert [
        (test_case.get("classname"), test_case.get("name"), [child.tag for child in test_case])
        for test_case in root.iter("testcase")
    ] == [(task["exercise"], task["task"], child_tags[task["status"]]) for task in result["tasks"]]
    tags_by_count_attribute = {"tests": "testcase", "failures": "failure", "skipped": "skipped"}
    for element in (root, *root):
        for attribute, tag in tags_by_count_attribute.items():
            assert int(element.get(attribute)) == len(list(element.iter(tag)))
    scores = root.iterfind(".//property[@name='score']")
    assert sum(int(score.get("value")) for score in scores) == result["score"]
    assert all(line in root.find(".//failure").text for line in MARKUP_TEXT.splitlines())


def test_markdown_escapes_student_output(reports, lang):
    tags, text_nodes = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = text_nodes.append
    parser.feed(MarkdownIt("commonmark").render(reports["markdown"]))
    assert tags == {"h2", "h3", "p", "table", "tr", "td", "code", "pre", "details", "summary"}
    result, text = json.loads(reports["json"]), "".join(text_nodes)
    assert MARKUP_TEXT in text and f"{result['score']}/{result['max_score']}" in text
    assert format_message(lang, "report.public_only") in text

"""Each make variable is honoured or refused."""

import re

import pytest

from grader import paths
from tests.make.helpers import run_make

MAKEFILE_TEXT = "".join(
    (paths.PROJECT_DIRECTORY / name).read_text() for name in ("Makefile", "maintainer.mk")
)
MAKE_TARGETS = " ".join(
    re.findall(r"^\.PHONY: (?!check-)(.*)", MAKEFILE_TEXT, re.MULTILINE)
).split()
DECLARED_VARIABLES = [
    (target, variable)
    for target, variables in re.findall(r"^(\S+)\.variables = (.*)", MAKEFILE_TEXT, re.MULTILINE)
    for variable in variables.split()
]
PEER_NAMES = re.search(r"^PEERS = (.*)", MAKEFILE_TEXT, re.MULTILINE)[1].split()


@pytest.mark.parametrize("target", MAKE_TARGETS)
def test_every_target_rejects_unknown_variable(mocked_project, target):
    process = run_make(mocked_project, target, "ex=mla", check=False)
    expected = [variable for name, variable in DECLARED_VARIABLES if name == target]
    expected_list = " ".join([*expected, "PYTHON", "VENV"])
    assert f"make {target} does not take ex. It takes: {expected_list}." in process.stderr
    assert (process.returncode, process.stdout) == (2, "")


@pytest.mark.parametrize(
    "arguments, expected_message",
    [
        ("grade TASK=softmax", "make grade does not take TASK. It takes: EX DIR"),
        ("TASK=softmax", "make grade does not take TASK."),
        ("grade TEXT=hello", "make grade does not take TEXT."),
        ("class DIR=solutions", "make class does not take DIR."),
        ("hint TASK=softmax EX=mla", "takes TASK or EX, but not both"),
        ("reset", "make reset EX=attention"),
        ("grdae EX=mla", "No rule to make target"),
    ],
)
def test_invalid_command_line_runs_nothing(mocked_project, arguments, expected_message):
    process = run_make(mocked_project, *arguments.split(), check=False)
    assert expected_message in process.stderr
    assert (process.returncode, process.stdout) == (2, "")


@pytest.mark.parametrize("target, variable", DECLARED_VARIABLES)
def test_declared_variable_reaches_command(mocked_project, target, variable):
    required_arguments = {
        "reset": ["EX=mla"],
        "notebook": ["EX=mla"],
        "class": ["SUBMISSIONS=a.zip"],
    }
    required_arguments["bench"] = [f"--old-file=peer-{name}" for name in PEER_NAMES]
    process = run_make(
        mocked_project, target, *required_arguments.get(target, []), f"{variable}=sentinel"
    )
    assert "sentinel" in process.stdout.splitlines()
    assert "sentinel" not in process.stderr, "a recursive make would inherit it from MAKEFLAGS"


def test_documented_variables_are_declared():
    page_paths = [
        paths.PROJECT_DIRECTORY / "README.md",
        *paths.PROJECT_DIRECTORY.glob("docs/**/*.md"),
    ]
    page_paths.append(paths.PACKAGE_DIRECTORY / "publish/templates/README.md")
    documented_variables = {
        (target, variable)
        for page in page_paths
        for target, arguments in re.findall(
            r"\bmake ([a-z-]+)( \[?[A-Z]+=[^`\n]*)", page.read_text(encoding="utf-8")
        )
        for variable in re.findall(r"[ \[]([A-Z]+)=", arguments)
    }
    assert ("grade", "LOCALE") in documented_variables
    common_variables = {
        (target, variable) for target in MAKE_TARGETS for variable in ("PYTHON", "VENV")
    }
    assert documented_variables - common_variables - set(DECLARED_VARIABLES) == set()


def test_variable_needs_only_one_goal_that_takes_it(mocked_project):
    assert "mla" in run_make(mocked_project, "stubs", "grade", "EX=mla").stdout.splitlines()


def test_environment_variables_are_not_rejected(mocked_project):
    process = run_make(mocked_project, "grade", env={"TASK": "softmax", "ATTNLAB_LANG": "fa"})
    assert process.stdout.split() == ["grader", "grade", "--dir", "exercises", "--lang", "fa"]


def test_paths_and_text_are_not_expanded(mocked_project):
    value = 'it\'s "$HOME" $(shell echo x) `id` #1, تمرین'
    process = run_make(mocked_project, "translate", f"TEXT={value}", f"DIR={value}")
    assert process.stdout.splitlines().count(value) == 2

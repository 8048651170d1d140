"""Lets a plain `pytest` run the checks on the directory that ATTNLAB_DIR names."""

import pytest

from grader.engine.plugin import PLUGIN_NAME


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--unconfined", action="store_true", help="Run ATTNLAB_DIR without a sandbox.")


def pytest_configure(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin(PLUGIN_NAME):  # the grader registers its own
        from grader.checks.standalone import register_plugin

        register_plugin(config)

"""A Hatch build hook that copies files from the repository root into the wheel's grader/bundle."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLED_PATHS = (
    *("solutions", "docs", "mkdocs.yml", "Makefile", "pyproject.toml", "LICENSE"),
    *(".gitignore", ".python-version"),
)


class BundleBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An editable install reads the checkout, and a copy would go stale.
        if version != "editable":
            for name in BUNDLED_PATHS:
                build_data["force_include"][str(Path(self.root, name))] = f"grader/bundle/{name}"

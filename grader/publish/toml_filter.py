"""Remove entries from a TOML file of strings, numbers and arrays."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

type Table = dict[str, Any]


def remove_toml_keys(content: bytes, is_removed: Callable[[str], bool]) -> bytes:
    """`is_removed` gets each dotted key. If any is removed, so are the file's comments."""
    table = tomllib.loads(content.decode("utf-8-sig"))
    filtered_table = _filter_table(table, is_removed, "")
    return content if filtered_table == table else "".join(_format_table(filtered_table)).encode()


def _filter_table(table: Table, is_removed: Callable[[str], bool], prefix: str) -> Table:
    return {
        key: _filter_table(value, is_removed, f"{prefix}{key}.") if type(value) is dict else value
        for key, value in table.items()
        if not is_removed(prefix + key)
    }


def _format_table(table: Table, prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if type(value) is not dict:
            # A JSON string, number or array is also valid TOML.
            yield f"{_format_key(key)} = {json.dumps(value, ensure_ascii=False)}\n"
    for key, value in table.items():
        if type(value) is dict:
            yield f"\n[{prefix}{_format_key(key)}]\n"
            yield from _format_table(value, f"{prefix}{_format_key(key)}.")


def _format_key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key, ensure_ascii=False)

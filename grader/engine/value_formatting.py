"""Format plain values as single lines of bounded length."""

from collections.abc import Iterable
from typing import Any

import numpy as np

MAX_TEXT_LENGTH = 1500


def format_value(value: Any, omit_elements: bool = False) -> str:
    """With `omit_elements`, an array is shown by its shape and dtype."""
    if isinstance(value, np.ndarray) and omit_elements:
        text = f"array(shape={value.shape}, dtype={value.dtype})"
    elif isinstance(value, np.ndarray):
        text = (f"{value.shape} " if value.ndim > 1 else "") + format_array(value)
    elif isinstance(value, dict):
        entries = (f"{key!r}: {format_value(item, omit_elements)}" for key, item in value.items())
        text = "{" + _join_items(entries) + "}"
    elif isinstance(value, (list, tuple)):
        items = _join_items(format_value(item, omit_elements) for item in value)
        text = f"[{items}]" if isinstance(value, list) else f"({items})"
    else:
        text = f"{value:.8g}" if isinstance(value, float) else repr(value)
    return text if len(text) <= MAX_TEXT_LENGTH else text[:MAX_TEXT_LENGTH] + "…"


def format_array(array: np.ndarray, precision: int = 4) -> str:
    if array.ndim:
        return f"[{_join_items(format_array(item, precision) for item in array)}]"
    scalar = array.item()
    if type(scalar) is not float:
        return str(scalar)
    return f"{scalar:.{precision if abs(scalar) < 1000 else precision + 3}g}"


def _join_items(items: Iterable[str]) -> str:
    """Consume `items` only until the text exceeds MAX_TEXT_LENGTH."""
    text = ""
    for item in items:
        if len(text) > MAX_TEXT_LENGTH:
            break
        text += f", {item}" if text else item
    return text

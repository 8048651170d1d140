"""Explain an exception by the expression that raised it, and by that expression's operands."""

import ast
import traceback
from typing import Any

import numpy as np

from grader.diagnosis.inspection import Finding
from grader.diagnosis.inspection.edits import REDUCTIONS
from grader.diagnosis.inspection.instrumentation import Site
from grader.diagnosis.inspection.trace import Trace

MAX_OPERAND_COUNT = 5
# PyTorch's names, as they appear in the error message, and NumPy's equivalents.
NUMPY_EQUIVALENTS = {
    "'dim'": "axis",
    "'keepdim'": "keepdims",
    "'unsqueeze'": "np.expand_dims",
    "'permute'": "transpose",
    "'masked_fill'": "np.where",
    "'contiguous'": "np.ascontiguousarray",
    "'cat'": "np.concatenate",
    "'repeat_interleave'": "np.repeat",
    "'gather'": "np.take_along_axis",
}

type Operands = list[tuple[Site, Any]]


def explain_exception(trace: Trace) -> Finding | None:
    assert trace.error
    lines = {
        (frame.f_code.co_filename, line_number)
        for frame, line_number in traceback.walk_tb(trace.error.__traceback__)
    }
    evaluation = trace.get_interrupted_evaluation()
    if evaluation is None:
        return None
    site, node = evaluation.site, evaluation.site.node
    line_numbers = range(node.lineno, (node.end_lineno or 0) + 1)
    if not any((site.file_name, line_number) in lines for line_number in line_numbers):
        return None
    operands = [
        (Site(site.file_name, child), trace.last_values[child])
        for child in _list_operands(node)
        if child in trace.last_values
    ]
    descriptions = dict.fromkeys(filter(None, (_describe_operand(*item) for item in operands)))
    if cause := _find_cause(trace, node, operands):
        return cause[0], {"code": site.code} | cause[1], *site.line
    details = {"code": site.code, "error": type(trace.error).__name__}
    if not descriptions:
        return "raised", details, *site.line
    operands_text = "; ".join(list(descriptions)[:MAX_OPERAND_COUNT])
    return "raised_with_operands", details | {"operands": operands_text}, *site.line


def _list_operands(node: ast.AST) -> list[Any]:
    match node:
        case ast.Call(function, arguments, keywords):
            receivers = [function.value] if isinstance(function, ast.Attribute) else []
            children: list[Any] = [*receivers, *arguments, *(keyword.value for keyword in keywords)]
        case ast.Assign([ast.Subscript(container, index)], value):
            children = [container, index, value]
        case _:
            children = list(ast.iter_child_nodes(node))
    return [item for child in children for item in getattr(child, "elts", [child])]


def _describe_operand(site: Site, value: Any) -> str:
    if isinstance(value, np.ndarray):
        code = site.code
        is_atom = isinstance(site.node, (ast.Name, ast.Attribute, ast.Call, ast.Subscript))
        return f"{code if is_atom else f'({code})'}.shape = {value.shape}"
    if not any(isinstance(node, ast.Name) and node.id != "np" for node in ast.walk(site.node)):
        return ""  # a constant
    is_shape = isinstance(value, tuple) and all(type(item) is int for item in value)
    if value is None or is_shape or isinstance(value, (int, float, np.number)):
        return f"{site.code} = {value}"
    return f"len({site.code}) = {len(value)}" if isinstance(value, (list, tuple)) else ""


def _find_cause(trace: Trace, node: Any, operands: Operands) -> tuple[str, dict[str, str]] | None:
    """Return advice only if the operands confirm it."""
    error, message = trace.error, str(trace.error)
    arrays = [value for _, value in operands if isinstance(value, np.ndarray)]
    if isinstance(error, (TypeError, AttributeError)):
        for name, equivalent in NUMPY_EQUIVALENTS.items():
            if name in message:
                return "pytorch_name", {"name": name.strip("'"), "equivalent": equivalent}
    if "axes don't match array" in message and arrays:
        return "transpose_axes", {"shape": str(arrays[0].shape)}
    if "values to unpack" in message and isinstance(node, ast.Assign):
        match node.value, operands:
            case ast.Attribute(attr="shape"), [*_, (_, tuple(shape))]:
                return "shape_unpacked", {"shape": str(shape)}
    is_arithmetic = isinstance(node, (ast.BinOp, ast.AugAssign, ast.Attribute))
    for site, value in operands:
        is_pair = isinstance(value, tuple) and any(isinstance(item, np.ndarray) for item in value)
        if is_pair and is_arithmetic:
            return "tuple_operand", {"operand": site.code, "count": str(len(value))}
    if not (isinstance(error, ValueError) and is_arithmetic and len(arrays) == 2):
        return None
    shapes = {"left": str(arrays[0].shape), "right": str(arrays[1].shape)}
    is_product = isinstance(getattr(node, "op", None), ast.MatMult)
    for value in arrays:
        step = trace.get_step(value)
        match step and step.site.node:
            case ast.Attribute(attr="T") if value.ndim > 2:
                return "reversed_axes", shapes
            case ast.Call(ast.Attribute(attr=name), keywords=keywords) if name in REDUCTIONS:
                has_keepdims = any(keyword.arg == "keepdims" for keyword in keywords)
                if "broadcast" in message and not (has_keepdims or is_product):
                    return "dropped_axis", shapes | {"function": name}
    if "core dimension" in message:
        return "inner_sizes", shapes
    name = "leading_axes" if is_product else "not_broadcastable"
    return (name, shapes) if "broadcast" in message else None

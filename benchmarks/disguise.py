"""Disguise a submission, as a student who copies it might."""

import ast
import random
from collections.abc import Collection

from grader.submission import Sources


def disguise_sources(
    sources: Sources, task_names: Collection[str], seed: int, edit_rate: float = 0
) -> Sources:
    """Rename, reorder, reformat and comment. Each expression is also rewritten with `edit_rate`."""
    rng = random.Random(seed)
    trees = {module: ast.parse(source) for module, source in sources.items()}
    names = {*_find_bound_names(tree) for tree in trees.values()}.difference(task_names)
    new_names = {name: f"name_{rng.getrandbits(32):x}" for name in sorted(names)}
    disguised_sources = {}
    for module, tree in trees.items():
        _ExpressionRewriter(rng, edit_rate).visit(tree)
        _rename_identifiers(tree, new_names)
        _reorder_statements(tree, rng)
        lines = ast.unparse(ast.fix_missing_locations(tree)).splitlines()
        lines = [
            f"# Step {index}\n{line}" if "return" in line else line
            for index, line in enumerate(lines)
        ]
        disguised_sources[module] = "\n".join(lines).encode()
    return disguised_sources


def _find_bound_names(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.alias(_, str(name)):
                names.add(name)
            case ast.FunctionDef(name) | ast.ClassDef(name) if not name.startswith("__"):
                names.add(name)
    return names


def _rename_identifiers(tree: ast.AST, new_names: dict[str, str]) -> None:
    method_names = {
        member.name
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
        for member in node.body
        if isinstance(member, ast.FunctionDef)
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword):
            continue
        fields = ["id", "arg", "name", "asname"]
        if isinstance(node, ast.Attribute) and node.attr in method_names:
            fields = ["attr"]
        elif isinstance(node, ast.alias) and node.asname:
            fields = ["asname"]
        for field in fields:
            if (name := getattr(node, field, None)) in new_names:
                setattr(node, field, new_names[name])


def _reorder_statements(tree: ast.Module, rng: random.Random) -> None:
    """Shuffle the functions, and swap adjacent assignments that are independent."""
    indices = [index for index, node in enumerate(tree.body) if isinstance(node, ast.FunctionDef)]
    functions = rng.sample([tree.body[index] for index in indices], len(indices))
    for index, function in zip(indices, functions, strict=True):
        tree.body[index] = function
    for body in (node.body for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        for index in range(len(body) - 1):
            first, second = body[index : index + 2]
            if _is_independent(first, second) and _is_independent(second, first):
                body[index : index + 2] = second, first


def _is_independent(assignment: ast.stmt, other_statement: ast.stmt) -> bool:
    match assignment:
        case ast.Assign([ast.Name(name)]):
            return all(getattr(node, "id", None) != name for node in ast.walk(other_statement))
    return False


class _ExpressionRewriter(ast.NodeTransformer):
    """Each rewrite changes the data flow, so the feature extractor cannot undo it."""

    def __init__(self, rng: random.Random, edit_rate: float) -> None:
        self._rng, self._edit_rate = rng, edit_rate

    def visit(self, node: ast.AST) -> ast.AST:
        node = self.generic_visit(node)
        match node:
            case ast.BinOp(left, ast.MatMult(), right):
                template = "np.einsum('...ij,...jk->...ik', {}, {})"
            case ast.BinOp(left, ast.Div(), right):
                template = "({}) * (1 / ({}))"
            case ast.BinOp(left, ast.Sub(), right):
                template = "-({1}) + ({0})"
            case ast.BinOp(left, ast.FloorDiv(), right):
                template = "int(({}) / ({}))"
            case ast.BinOp(left, ast.Mult(), right):
                template = "np.multiply({}, {})"
            case ast.Subscript(ast.Attribute(left, "shape"), right, ast.Load()) if not isinstance(
                right, ast.Slice
            ):
                template = "np.size({}, {})"
            case ast.Compare(left, [ast.Is()], [right]):
                template = "isinstance({}, type({}))"
            case _:
                return node
        if self._rng.random() >= self._edit_rate:
            return node
        return ast.parse(template.format(ast.unparse(left), ast.unparse(right)), mode="eval").body

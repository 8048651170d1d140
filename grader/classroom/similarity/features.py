"""Hash the data flow of a module into features that survive renaming, reordering and reformatting.

A variable stands for the expression that was assigned to it, as in a compiler's value numbering.
The features of an expression are its operation, its tree to depths 1 and 2, and the edge to each
operand. Names that a student chooses, comments, docstrings and annotations are in no feature.
"""

import ast
import math
import warnings
import zlib
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

import numpy as np

type Value = tuple[int, int, int]  # the hashes of an expression, cut off at depths 0, 1 and 2
type Scope = dict[str, Value]

MAX_SOURCE_BYTES = 100_000  # ten times the longest solution
# Other attributes may be the student's own, and so may have been renamed.
LIBRARY_NAMES = frozenset(
    {*dir(namespace) for namespace in (np, np.ndarray, np.ufunc, math, dict, list, str)}
)
LIBRARY_MODULES = ("numpy", "math")
SYNONYMS = frozendict(amax="max", amin="min", matmul="MatMult", Gt="Lt", GtE="LtE")
COMMUTATIVE_OPERATORS = frozenset({"Add", "Mult", "BitAnd", "BitOr", "Eq", "NotEq"})
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IGNORED_NODES = (ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop)


@lru_cache(4096)
def create_leaf(label: str) -> Value:
    digest = zlib.crc32(SYNONYMS.get(label, label).encode(errors="replace"))
    return digest, digest, digest


LIBRARY, DEFINITION, PARAMETER = map(create_leaf, ("<library>", "<definition>", "<parameter>"))


def parse_source(source: bytes) -> ast.Module | None:
    """Return None for a source that is invalid, or larger than MAX_SOURCE_BYTES."""
    if len(source) > MAX_SOURCE_BYTES:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.decode("utf-8-sig", "replace"))
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def extract_features(tree: ast.Module, task_names: Collection[str]) -> tuple[np.ndarray, list[int]]:
    """Return the uint32 features, with repetitions, and the line number of each."""
    extractor = FeatureExtractor(task_names)
    extractor.visit_module(tree)
    return np.array(extractor.features, np.int64).astype(np.uint32), extractor.line_numbers


class FeatureExtractor:
    def __init__(self, task_names: Collection[str]) -> None:
        self.features: list[int] = []
        self.line_numbers: list[int] = []
        self._task_names = task_names
        self._scope: Scope = {}

    def visit_module(self, tree: ast.Module) -> None:
        """Visit the definitions last, so that each sees every global, whatever their order."""
        definitions = [node for node in tree.body if isinstance(node, DEFINITIONS)]
        self._scope |= {node.name: self._get_name_value(node.name) for node in definitions}
        for node in sorted(tree.body, key=lambda node: isinstance(node, DEFINITIONS)):
            try:
                self._visit(node)
            except RecursionError:  # the other statements are still compared
                continue

    def _emit(
        self,
        node: ast.AST,
        label: str | Value,
        operands: Sequence[Value],
        unordered: Sequence[Value] = (),
    ) -> Value:
        """Record the features of an operation, and return its value."""
        root = create_leaf(label) if isinstance(label, str) else label
        columns = zip(root, *operands, strict=True)
        # Unlike that of a string, the hash of a tuple of integers is the same in every process.
        if unordered:
            sums = map(sum, zip(*unordered, strict=True))
            shallow_hash, deep_hash, _ = map(hash, zip(columns, sums, strict=True))
        else:
            shallow_hash, deep_hash, _ = map(hash, columns)
        edge_hashes = [hash((root[0], 0, value[0])) for value in (*operands, *unordered)]
        self.features += root[0], shallow_hash, deep_hash, *edge_hashes
        self.line_numbers += [getattr(node, "lineno", 0)] * (3 + len(edge_hashes))
        return root[0], shallow_hash, deep_hash

    def _visit(self, node: ast.AST) -> Value:
        match node:
            case ast.Name(name):
                return self._scope.get(name) or create_leaf(name)
            case ast.Constant(constant):  # repr refuses a very long integer
                is_long = isinstance(constant, int) and constant.bit_length() > 64
                return create_leaf("<long>" if is_long else repr(constant))
            case ast.Call():
                return self._visit_call(node)
            case ast.Attribute(base, name):
                value = self._visit(base)
                if value == LIBRARY:
                    return create_leaf(name)
                return self._emit(node, self._get_attribute_label(name), [value])
            case ast.BinOp(left, operator, right):
                return self._visit_operator(node, operator, left, right)
            case ast.Assign(targets, expression):
                self._assign(targets, expression)
            case ast.AnnAssign(target, _, expression):
                self._assign([target], expression or ast.Constant(None))
            case ast.AugAssign(target, operator, expression):
                self._bind(target, self._visit_operator(node, operator, target, expression))
            case ast.NamedExpr(target, expression):
                self._assign([target], expression)
                return self._scope[target.id]
            case ast.Compare(left, [operator], [right]):
                if isinstance(operator, ast.Gt | ast.GtE):
                    left, right = right, left
                return self._visit_operator(node, operator, left, right)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))) if number.bit_length() <= 64:
                return create_leaf(repr(-number))
            case ast.UnaryOp(operator, operand):
                return self._emit(node, type(operator).__name__, [self._visit(operand)])
            case ast.If():
                self._visit_branches(node)
            case ast.IfExp(test, body, alternative):
                self._visit(test)
                return self._emit(node, "<either>", (), self._visit_all([body, alternative]))
            case ast.For(target, iterable) | ast.comprehension(target, iterable):
                self._bind(target, self._emit(iterable, "<element>", [self._visit(iterable)]))
                self._visit_all(node.body + node.orelse if isinstance(node, ast.For) else node.ifs)
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                outer_scope, self._scope = self._scope, self._scope.copy()
                self._visit_all(node.generators)
                elements = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
                value = self._emit(node, "<comprehension>", self._visit_all(filter(None, elements)))
                self._scope = outer_scope
                return value
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda() | ast.ClassDef():
                self._visit_definition(node)
            case ast.Import() | ast.ImportFrom():
                self._bind_imports(node)
            case ast.Expr(expression):
                self._visit(expression)
            case ast.withitem(expression, ast.expr() as target):
                self._assign([target], expression)
            case ast.ExceptHandler(_, name, body):
                self._scope[name or ""] = PARAMETER
                self._visit_all(body)
            case _:
                children = ast.iter_child_nodes(node)
                operands = self._visit_all(c for c in children if not isinstance(c, IGNORED_NODES))
                return self._emit(node, type(node).__name__, operands)
        return DEFINITION

    def _visit_all(self, nodes: Iterable[ast.AST]) -> list[Value]:
        return list(map(self._visit, nodes))

    def _visit_operator(self, node: ast.AST, operator: ast.AST, *operands: ast.expr) -> Value:
        label, values = type(operator).__name__, self._visit_all(operands)
        if label in COMMUTATIVE_OPERATORS:
            return self._emit(node, label, (), values)
        return self._emit(node, label, values)

    def _visit_call(self, node: ast.Call) -> Value:
        """np.sum(x, axis=1) and x.sum(axis=1) have the same value."""
        arguments = self._visit_all(node.args)
        keywords = self._visit_all(keyword.value for keyword in node.keywords)
        if isinstance(node.func, ast.Attribute):
            receiver = self._visit(node.func.value)
            if receiver == LIBRARY:
                return self._emit(node, node.func.attr, arguments, keywords)
            label = self._get_attribute_label(node.func.attr)
            return self._emit(node, label, [receiver, *arguments], keywords)
        return self._emit(node, self._visit(node.func), arguments, keywords)

    def _visit_branches(self, node: ast.If) -> None:
        self._visit(node.test)
        outer_scope, self._scope = self._scope, self._scope.copy()
        self._visit_all(node.body)
        body_scope, self._scope = self._scope, outer_scope
        self._visit_all(node.orelse)
        for name, value in body_scope.items():
            if self._scope.setdefault(name, value) != value:
                self._scope[name] = self._emit(node, "<either>", (), [value, self._scope[name]])

    def _visit_definition(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef
    ) -> None:
        if not isinstance(node, ast.Lambda):
            self._scope[node.name] = self._get_name_value(node.name)
        outer_scope, self._scope = self._scope, self._scope.copy()
        if not isinstance(node, ast.ClassDef):
            arguments = node.args
            parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
            parameters += filter(None, [arguments.vararg, arguments.kwarg])
            for index, parameter in enumerate(parameters):
                self._scope[parameter.arg] = create_leaf(f"<parameter {index}>")
        if isinstance(node, ast.Lambda):
            self._emit(node, "Return", [self._visit(node.body)])
        else:
            self._visit_all(node.body)
        self._scope = outer_scope

    def _assign(self, targets: Sequence[ast.expr], expression: ast.expr) -> None:
        match targets, expression:
            case [ast.Tuple(names)], ast.Tuple(items) if len(names) == len(items):
                targets, values = names, self._visit_all(items)
            case _:
                values = [self._visit(expression)] * len(targets)
        for target, value in zip(targets, values, strict=True):
            self._bind(target, value)

    def _bind(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name) | ast.Starred(ast.Name(name)):
                self._scope[name] = value
            case ast.Tuple(elements) | ast.List(elements):
                for index, element in enumerate(elements):
                    index_value = create_leaf(str(index))
                    self._bind(element, self._emit(target, "Subscript", [value, index_value]))
            case _:
                self._emit(target, "<store>", [self._visit(target), value])

    def _bind_imports(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            module = node.module or "" if isinstance(node, ast.ImportFrom) else alias.name
            if module.partition(".")[0] not in LIBRARY_MODULES:
                value = self._get_name_value(alias.name)
            else:
                value = LIBRARY if isinstance(node, ast.Import) else create_leaf(alias.name)
            self._scope[alias.asname or alias.name] = value

    def _get_name_value(self, name: str) -> Value:
        return create_leaf(name) if name in self._task_names else DEFINITION

    def _get_attribute_label(self, name: str) -> str:
        return name if name in LIBRARY_NAMES or name in self._task_names else "<attribute>"

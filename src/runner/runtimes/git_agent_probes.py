"""Puts probes into a module's syntax tree, to show which functions and lines run.

A probe takes the position of the code that it stands before, so tracebacks and the
project's own coverage stay as they are.
"""

from __future__ import annotations

# The project may have an `ast.py` of its own, but nothing can hide a built-in module.
import _ast
import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType
    from typing import Any

ast: Any = _ast

BLOCKS = ("body", "orelse", "finalbody")
CLAUSES = ("handlers", "cases")
# The parts of an expression that may be left out when it is evaluated.
CONDITIONAL_PARTS = {
    "IfExp": ("body", "orelse"),
    "Lambda": ("body",),
    "ListComp": ("elt",),
    "SetComp": ("elt",),
    "GeneratorExp": ("elt",),
    "DictComp": ("key", "value"),
}
# A probe would show in the text that is made from these, such as pytest's messages.
QUOTED_NODES = ("Assert", "JoinedStr", "TemplateStr", "TypeAlias")
QUOTED_FIELDS = ("annotation", "returns", "type_params")


class Plan:
    """The probes that one file gets."""

    def __init__(self, path: str, lines: set[int], marks_functions: bool) -> None:
        self.path = path
        self.lines = lines
        self.marks_functions = marks_functions
        # The watched lines that have got a probe.
        self.measured: set[int] = set()


def compile_module(
    file: str, source: bytes, plan: Plan | None, rewrite: Callable[[Any], None] | None
) -> tuple[CodeType, str]:
    """Returns the code, and the list of the lines that it measures."""
    # A tree has very many nodes and no cycles, so collecting would only double the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        tree = compile(source, file, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        if plan:
            add_probes(tree, plan)
        if rewrite:
            rewrite(tree)
        code = compile(tree, file, "exec", dont_inherit=True)
        del tree
    finally:
        if was_collecting:
            gc.enable()
    return code, ",".join(map(str, sorted(plan.measured))) if plan else ""


def add_probes(node: Any, plan: Plan) -> None:
    """Adds the probes to all blocks in a module, a statement or a clause."""
    for field in BLOCKS:
        block = getattr(node, field, ())
        for statement in block:
            add_probes(statement, plan)
        if block and plan.lines:
            block[:] = [new for old in block for new in measure_statement(old, plan)]
    for field in CLAUSES:
        for clause in getattr(node, field, ()):
            add_probes(clause, plan)
            if plan.lines:
                measure_clause(clause, plan)
    is_function = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
    if is_function and plan.marks_functions:
        mark_function(node, plan.path)


def mark_function(function: Any, path: str) -> None:
    """Starts the body with `__git_agent_used__["a.py⇥12"] = None`."""
    body = function.body
    index = 1 if is_constant(body[0]) else 0
    at = position(body[min(index, len(body) - 1)])
    key = ast.Constant(f"{path}\t{function.lineno}", **at)
    if sys.version_info < (3, 9):  # noqa: UP036
        key = ast.Index(key)
    used = ast.Name("__git_agent_used__", ast.Load(), **at)
    target = ast.Subscript(used, key, ast.Store(), **at)
    body.insert(index, guarded(ast.Assign([target], ast.Constant(None, **at), **at)))


def guarded(probe: Any) -> Any:
    """Lets code run where our builtins are missing, as while Python shuts down."""
    at = position(probe)
    error = ast.Name("NameError", ast.Load(), **at)
    handler = ast.ExceptHandler(error, None, [ast.Pass(**at)], **at)
    return ast.Try([probe], [handler], [], [], **at)


def position(node: Any) -> dict[str, int]:
    """The start of a node, which for a definition is its first decorator."""
    first = (getattr(node, "decorator_list", None) or [node])[0]
    line = first.lineno
    return {"lineno": line, "end_lineno": line, "col_offset": 0, "end_col_offset": 0}


def is_constant(statement: Any) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def measure_statement(statement: Any, plan: Plan) -> list[Any]:
    """Returns the statement, after a probe if it is on a watched line."""
    # A docstring and a `__future__` import work only as the first statements.
    if is_constant(statement) or getattr(statement, "module", "") == "__future__":
        return [statement]
    first = position(statement)["lineno"]
    last = statement.end_lineno
    if hasattr(statement, "body") or hasattr(statement, "cases"):
        last = max(statement.lineno, last_header_line(statement))
    span = set(range(first, last + 1))
    if plan.lines.isdisjoint(span):
        return [statement]
    lines = own_lines(statement, span, plan) | {statement.lineno}
    probe = line_probe(lines, statement, plan)
    return [as_statement(probe), statement] if probe else [statement]


def measure_clause(clause: Any, plan: Plan) -> None:
    """Measures the header of an `except` or a `case`, before which nothing can stand."""
    first = getattr(clause, "pattern", clause)
    lines = set(range(first.lineno, last_header_line(clause) + 1))
    field = "type" if isinstance(clause, ast.ExceptHandler) else "guard"
    condition = getattr(clause, field)
    probe = line_probe(lines, condition or clause.body[0], plan)
    if probe and condition:
        setattr(clause, field, after_probe(probe, condition))
    elif probe:
        clause.body.insert(0, as_statement(probe))


def children(node: Any) -> Iterator[tuple[str, Any]]:
    """Yields each node in this one with its field, but for the blocks of a statement."""
    for field in node._fields:
        if field in BLOCKS + CLAUSES and not isinstance(node, ast.expr):
            continue
        value = getattr(node, field, None)
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                yield field, child


def last_header_line(node: Any) -> int:
    ends = [
        getattr(child, "end_lineno", None) or last_header_line(child)
        for _, child in children(node)
    ]
    return max(ends, default=0)


def own_lines(node: Any, span: set[int], plan: Plan) -> set[int]:
    """Returns the lines that run whenever the node does, and measures its other parts."""
    certain: set[int] = set()
    conditional: set[int] = set()
    waiting = [node]
    while waiting:
        parent = waiting.pop()
        if isinstance(parent, (ast.Name, ast.Constant, ast.JoinedStr)):
            certain.add(parent.lineno)
        if type(parent).__name__ in QUOTED_NODES:
            continue
        for field, child in list(children(parent)):
            if is_conditional(parent, field, child):
                conditional.update(range(child.lineno, child.end_lineno + 1))
                measure_part(parent, field, child, plan)
            elif field not in QUOTED_FIELDS:
                waiting.append(child)
    return (span - conditional) | certain


def is_conditional(parent: Any, field: str, child: Any) -> bool:
    if isinstance(parent, ast.BoolOp):
        return field == "values" and child is not parent.values[0]
    return field in CONDITIONAL_PARTS.get(type(parent).__name__, ())


def measure_part(parent: Any, field: str, part: Any, plan: Plan) -> None:
    span = set(range(part.lineno, part.end_lineno + 1))
    probe = line_probe(own_lines(part, span, plan), part, plan)
    if probe is None:
        return
    if field == "values":
        parent.values[parent.values.index(part)] = after_probe(probe, part)
    else:
        setattr(parent, field, after_probe(probe, part))


def line_probe(lines: set[int], node: Any, plan: Plan) -> Any:
    """Makes `__git_agent_ran__("a.py", "3,4")`, or `None` if no line is watched."""
    watched = lines & plan.lines
    if not watched:
        return None
    plan.measured |= watched
    at = position(node)
    texts = [plan.path, ",".join(map(str, sorted(watched)))]
    function = ast.Name("__git_agent_ran__", ast.Load(), **at)
    return ast.Call(function, [ast.Constant(text, **at) for text in texts], [], **at)


def as_statement(probe: Any) -> Any:
    return guarded(ast.Expr(probe, **position(probe)))


def after_probe(probe: Any, expression: Any) -> Any:
    """A probe gives `None`, so `probe or expression` has the expression's value."""
    return ast.BoolOp(ast.Or(), [probe, expression], **position(expression))

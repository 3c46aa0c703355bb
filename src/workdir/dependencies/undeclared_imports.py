"""Prints the first import of each dropped package, as a line of JSON.

The question comes on standard input: the `dropped` packages, the requirements that are still
`declared`, and the paths of the `sources`. This runs in the project's environment.
"""

from __future__ import annotations

import ast
import json
import re
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path


def find(name: str) -> metadata.Distribution | None:
    try:
        return metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None


def normalised(name: str) -> str:
    return re.sub(r"[-_.]", "-", name.strip()).lower()


def installed_with(requirements: list[str]) -> set[str]:
    """The packages that a fresh install of these requirements would bring."""
    seen: set[tuple[str, str]] = set()
    waiting = list(requirements)
    while waiting:
        match = re.match(r"([\w.-]+) *(?:\[(.*?)\])?", waiting.pop())
        if not match:
            continue
        name = normalised(match[1])
        for extra in {"", *map(normalised, (match[2] or "").split(","))}:
            if (name, extra) in seen:
                continue
            seen.add((name, extra))
            package = find(name)
            for needed in (package and package.requires) or []:
                extras = re.findall(r"extra *== *['\"](.*?)['\"]", needed)
                if not extras or extra in map(normalised, extras):
                    waiting.append(needed)
    return {name for name, _ in seen}


def modules_of(name: str) -> set[str]:
    """The outermost modules of a package. In a namespace they have dots, as `google.auth` has."""
    package = find(name)
    files = {file.parts for file in (package and package.files) or []}
    modules = set()
    for parts in files:
        if not parts[-1].endswith((".py", ".so")):
            continue
        depth = 1
        while depth < len(parts) and (*parts[:depth], "__init__.py") not in files:
            depth += 1
        modules.add(".".join(part.split(".")[0] for part in parts[:depth]))
    return modules


def is_guard(node: ast.AST) -> bool:
    """Whether the code expects that an import in this statement may not work."""
    if isinstance(node, ast.Try):
        caught = [
            ast.dump(handler.type) if handler.type else "Exception"
            for handler in node.handlers
        ]
        return bool(
            re.search("ImportError|ModuleNotFoundError|Exception", " ".join(caught))
        )
    if isinstance(node, ast.With):
        return any(
            re.search("ImportError|ModuleNotFoundError", ast.dump(it))
            for it in node.items
        )
    if isinstance(node, ast.If):
        return bool(
            re.search("TYPE_CHECKING|version_info|find_spec", ast.dump(node.test))
        )
    return False


def imports(node: ast.AST) -> Iterator[tuple[str, int]]:
    """The dotted name and the line of each import that has to work."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield alias.name, node.lineno
    elif isinstance(node, ast.ImportFrom) and not node.level:
        for alias in node.names:
            yield f"{node.module}.{alias.name}", node.lineno
    elif not is_guard(node):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def is_own(module: str, source: Path, sources: set[Path]) -> bool:
    """Whether the project has a module of this name that `source` could import."""
    for folder in source.parents:
        if folder / "__init__.py" in sources:
            continue
        for root in (folder, folder / "src"):
            place = root.joinpath(*module.split("."))
            if place.with_suffix(".py") in sources or place / "__init__.py" in sources:
                return True
    return False


def main() -> None:
    question = json.load(sys.stdin)
    kept = installed_with(question["declared"])
    missing = {
        module: name
        for name in set(question["dropped"]) - kept
        for module in modules_of(name)
    }
    # A fork or the standard library may have taken a module over.
    for provided in [getattr(sys, "stdlib_module_names", ()), *map(modules_of, kept)]:
        for module in provided:
            missing.pop(module, None)

    sources = {Path(path) for path in question["sources"]}
    reported = set()
    for source in sorted(sources):
        try:
            code = source.read_bytes()
            if not any(module.split(".")[0].encode() in code for module in missing):
                continue
            found = list(imports(ast.parse(code)))
        except (OSError, SyntaxError, ValueError, RecursionError):
            continue
        for name, line in found:
            for module, package in missing.items():
                is_imported = f"{name}.".startswith(f"{module}.")
                if (
                    is_imported
                    and package not in reported
                    and not is_own(module, source, sources)
                ):
                    reported.add(package)
                    print(
                        json.dumps(
                            {"package": package, "path": str(source), "line": line}
                        )
                    )


if __name__ == "__main__":
    main()

"""Gets probes into a watched file that is run as a script, as by `python tool.py`.

Before Python compiles a script, it asks whether the path has an importer, as a zip file
has. If so, it runs that importer's `__main__` in place of the file.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

from git_agent_cache import read
from git_agent_loading import compile_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any


class ScriptImporter:
    def __init__(self, file: str, code: CodeType) -> None:
        self.file = file
        self.code = code

    def find_spec(self, name: str, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name == "__main__" else None

    def get_code(self, name: str) -> CodeType:
        return compile("__loader__.run(globals())", "<script>", "exec")

    def run(self, names: dict[str, Any]) -> None:
        """Runs the script with all that it would have found without an importer."""
        del sys.path_importer_cache[self.file]
        if getattr(sys.flags, "safe_path", False):
            del sys.path[0]
        else:
            sys.path[0] = os.path.dirname(os.path.realpath(self.file))
        names.update(
            __file__=self.file,
            __loader__=SourceFileLoader("__main__", self.file),
            __package__=None,
            __spec__=None,
        )
        exec(self.code, names)  # noqa: S102


def take_over(script: str) -> None:
    # This is the path as Python spells it when it asks.
    file = os.path.join(os.getcwd(), script) if sys.version_info >= (3, 9) else script
    try:
        code = compile_file(file, read(file))
    except (SyntaxError, ValueError, RecursionError):
        return
    importer: Any = ScriptImporter(file, code)
    sys.path_importer_cache[file] = importer

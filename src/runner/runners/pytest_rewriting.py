"""Gives the modules whose assertions pytest rewrites our cache and our probes."""

from __future__ import annotations

import sys
from typing import Any

from git_agent_cache import read
from git_agent_loading import compile_file, note_loaded, project_path


def attach(module: Any) -> None:
    plain_rewrite = module._rewrite_test
    version = sys.modules["_pytest"].__version__

    def rewrite_test(path: Any, config: Any) -> Any:
        file = str(path)
        try:
            source = read(file)
            rewriter = f"pytest {version} {config.getini('enable_assertion_pass_hook')}"

            def rewrite(tree: Any) -> None:
                module.rewrite_asserts(tree, source, file, config)

            # The first value is needed only for pytest's own cache.
            return None, compile_file(file, source, rewrite, rewriter)
        except Exception:  # noqa: BLE001, S110
            # If the file is at fault, pytest will say so in its usual words.
            pass
        own_path = project_path(file)
        if own_path is not None:
            note_loaded(own_path, has_probes=False)
        return plain_rewrite(path, config)

    module._rewrite_test = rewrite_test
    # Code from pytest's own cache would lack the probes, and must never get them.
    module._read_pyc = lambda *args, **options: None
    module._write_pyc = lambda *args, **options: False

"""Skips the reports of coverage.py after a partial run, which would miss any floor."""

from __future__ import annotations

from typing import Any

from git_agent_reporting import IS_PARTIAL, is_claimed

REPORT_COMMANDS = {"annotate", "combine", "html", "json", "lcov", "report", "xml"}


def attach(module: Any) -> None:
    original = module.CoverageScript.command_line

    def command_line(script: Any, arguments: list[str]) -> Any:
        # While a runner has the claim, it is a test that asks for the report.
        if arguments and arguments[0] in REPORT_COMMANDS and not is_claimed():
            return 0
        return original(script, arguments)

    if IS_PARTIAL:
        module.CoverageScript.command_line = command_line

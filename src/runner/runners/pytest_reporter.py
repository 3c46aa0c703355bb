"""Adds a plugin to pytest that reports each test, and ignores the files left out."""

from __future__ import annotations

import os
from typing import Any

from git_agent_reporting import ROOT, claim, read_option, report


class PytestPlugin:
    def __init__(self) -> None:
        self.root = ROOT
        self.failed: set[str] = set()

    def pytest_configure(self, config: Any) -> None:
        # Before pytest 6.1 there is only `rootdir`, which later needs a plugin.
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        # Every test must get a result, also after the first failure.
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        left_out = [os.path.join(ROOT, path) for path in read_option("left-out")]
        config.option.ignore = [*(config.option.ignore or []), *left_out]

    def report_test(self, node: str, status: str) -> None:
        path, _, rest = node.partition("::")
        name, bracket, case = rest.partition("[")
        group = os.path.relpath(os.path.join(self.root, path), ROOT)
        report("test", status, group, name, name.split("::")[-1], bracket + case)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.report_test(report.nodeid, "broken")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        # It stays so if the process ends inside the test.
        self.report_test(nodeid, "failed")

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A test's setup, call and teardown each have a report, and any can fail it.
        if report.failed:
            self.failed.add(report.nodeid)
            self.report_test(report.nodeid, "failed")
        elif report.nodeid not in self.failed and (
            report.skipped or (report.passed and report.when == "call")
        ):
            self.report_test(report.nodeid, report.outcome)


def attach(module: Any) -> None:
    get_config = module.get_config

    def with_plugin(*args: Any, **options: Any) -> Any:
        config = get_config(*args, **options)
        if claim():
            config.pluginmanager.register(PytestPlugin(), "git-agent")
        return config

    module.get_config = with_plugin

"""Adds plugins to pytest that report each test, select tests, and note what they use."""

from __future__ import annotations

import os
import sys
from typing import Any

import git_agent_usage as usage
from git_agent_reporting import (
    FAILS_FAST,
    IS_PARTIAL,
    LEARNS_USAGE,
    Process,
    claim,
    path_in_repository,
    release,
    report,
)
from git_agent_selection import Selection
from pluggy import HookimplMarker

hook: Any = HookimplMarker("pytest")

NO_TESTS_STATUS = 5
# The key by which a worker of pytest-xdist knows that it works for the run that reports.
WORKER_KEY = "git_agent"


class Names:
    """Turns pytest's ids into ours."""

    def __init__(self, config: Any) -> None:
        # Before pytest 6.1 there is only `rootdir`, which later needs a plugin.
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.groups: dict[str, str] = {}

    def of(self, node_id: str, location: Any = None) -> tuple[str, str, str, str]:
        """Returns a test's group, name, title and case."""
        file, _, rest = node_id.partition("::")
        if file not in self.groups:
            self.groups[file] = path_in_repository(f"{self.root}/{file}")
        name, bracket, case = rest.partition("[")
        # With `--dist loadgroup`, the test's group of workers is added after an `@`.
        name = name.partition("@")[0]
        is_doctest = location and str(location[2]).startswith("[doctest]")
        title = "" if is_doctest else name.split("::")[-1]
        return self.groups[file], name, title, bracket + case


class Results:
    """Reports each test's result, and whether the run came to its end."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.failed: set[str] = set()
        self.started: set[str] = set()
        self.planned: int | None = None
        self.is_interrupted = False

    def report_test(self, status: str, node_id: str, location: Any = None) -> None:
        report("test", status, *self.names.of(node_id, location))

    def plan(self, node_ids: list[str]) -> None:
        if self.planned is None:
            self.planned = len(set(node_ids))
            report("planned", str(self.planned))

    def pytest_sessionstart(self) -> None:
        # The process may end while it collects, before the number is known.
        report("planned", "0")

    def pytest_collection_finish(self, session: Any) -> None:
        if not session.config.option.collectonly:
            self.plan([item.nodeid for item in session.items])

    @hook(optionalhook=True)  # type: ignore[untyped-decorator]
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.plan(ids)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.failed.add(report.nodeid)
            self.report_test("broken", report.nodeid)
        elif report.skipped:
            self.report_test("skipped", report.nodeid)

    def pytest_runtest_logstart(self, nodeid: str, location: Any) -> None:
        self.started.add(nodeid)
        # It stays so if the process ends inside the test.
        self.report_test("failed", nodeid, location)

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A test's setup, call and teardown each have a report, and any can fail it.
        if report.failed:
            self.failed.add(report.nodeid)
            self.report_test("failed", report.nodeid, report.location)
        elif report.nodeid not in self.failed and (
            report.skipped or (report.passed and report.when == "call")
        ):
            self.report_test(report.outcome, report.nodeid, report.location)

    def pytest_keyboard_interrupt(self) -> None:
        # `pytest.exit` comes here too.
        self.is_interrupted = True

    def pytest_internalerror(self) -> None:
        self.is_interrupted = True

    def pytest_sessionfinish(self, session: Any) -> None:
        has_run_all = len(self.started) >= (self.planned or 0)
        if (has_run_all and not self.is_interrupted) or (FAILS_FAST and self.failed):
            report("finished")
        if IS_PARTIAL and session.exitstatus == NO_TESTS_STATUS:
            session.exitstatus = 0


class ItemFilter:
    """Deselects the tests that the run is not asked for."""

    def __init__(self, names: Names, selection: Selection) -> None:
        self.names = names
        self.selection = selection

    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        kept = []
        dropped = []
        for item in items:
            group, name, title, _ = self.names.of(item.nodeid)
            if self.selection.has_test(group, name, title):
                kept.append(item)
            else:
                dropped.append(item)
        items[:] = kept
        config.hook.pytest_deselected(items=dropped)


class FileFilter:
    """Keeps pytest from importing the files that hold no selected test."""

    def __init__(self, names: Names, selection: Selection) -> None:
        self.root = names.root
        self.selection = selection

    def is_needless(self, file: str) -> bool:
        # Outside pytest's root, a test's id does not give its file. And pytest 7 finds
        # a package's modules through its `__init__.py`.
        if not file.startswith(self.root + "/") or file.endswith("/__init__.py"):
            return False
        path = path_in_repository(file)
        return path != "." and not self.selection.may_have_part_of(path)

    @hook(tryfirst=True)  # type: ignore[untyped-decorator]
    def pytest_collection(self, session: Any) -> None:
        # pytest does not ask whether to ignore a path that it was given.
        kept = []
        for argument in session.config.args:
            file = os.path.abspath(str(argument).partition("::")[0])
            if not (os.path.exists(file) and self.is_needless(file)):
                kept.append(argument)
        session.config.args = kept

    @hook(tryfirst=True)  # type: ignore[untyped-decorator]
    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        # `False` would overrule the project's own settings.
        return True if self.is_needless(str(collection_path)) else None


class CurrentTest:
    """Tells our other scripts which test is running."""

    def __init__(self, names: Names) -> None:
        self.names = names
        # The fixtures that started a process, such as a server, for many tests.
        self.unwatched_fixtures: set[str] = set()

    def pytest_collection_finish(self, session: Any) -> None:
        if LEARNS_USAGE:
            groups = {self.names.of(item.nodeid)[0] for item in session.items}
            usage.note_test_files(groups)

    @hook(hookwrapper=True)  # type: ignore[untyped-decorator]
    def pytest_runtest_protocol(self, item: Any) -> Any:
        group, name, title, _ = self.names.of(item.nodeid, item.location)
        Process.test = (group, title)
        if LEARNS_USAGE:
            usage.start_test()
        yield
        Process.test = ("", "")
        if LEARNS_USAGE:
            fixtures = getattr(item, "fixturenames", ())
            is_unwatched = not self.unwatched_fixtures.isdisjoint(fixtures)
            usage.end_test(group, name, is_unwatched)

    @hook(hookwrapper=True)  # type: ignore[untyped-decorator]
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        if not LEARNS_USAGE or fixturedef.scope == "function":
            yield
            return
        # Finalizers run last to first, so these two enclose the fixture's teardown.
        fixturedef.addfinalizer(usage.leave_shared)
        processes = usage.processes_started()
        usage.enter_shared()
        yield
        usage.leave_shared()
        fixturedef.addfinalizer(usage.enter_shared)
        if usage.processes_started() > processes:
            self.unwatched_fixtures.add(fixturedef.argname)


def add_test_plugins(config: Any, names: Names) -> None:
    """Adds the plugins for a process that collects and runs tests."""
    register = config.pluginmanager.register
    register(CurrentTest(names), "git-agent-current-test")
    if IS_PARTIAL:
        selection = Selection()
        register(ItemFilter(names, selection), "git-agent-items")
        # Before pytest 7, the hook's argument has another name.
        if getattr(sys.modules["_pytest"], "version_tuple", (0,))[0] >= 7:
            register(FileFilter(names, selection), "git-agent-files")


class Coverage:
    """Turns pytest-cov off in a partial run, where it would only miss its floor."""

    @hook(hookwrapper=True)  # type: ignore[untyped-decorator]
    def pytest_load_initial_conftests(self, early_config: Any) -> Any:
        if IS_PARTIAL:
            early_config.known_args_namespace.no_cov = True
        yield


class Main(Coverage):
    """Sets up the process that reports."""

    def pytest_configure(self, config: Any) -> None:
        # Unless we ask, every test must get a result, also after the first failure.
        config.option.maxfail = 1 if FAILS_FAST else 0
        config.option.continue_on_collection_errors = True
        if IS_PARTIAL:
            config.option.no_cov = True
        names = Names(config)
        config.pluginmanager.register(Results(names), "git-agent-results")
        add_test_plugins(config, names)

    @hook(optionalhook=True)  # type: ignore[untyped-decorator]
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[WORKER_KEY] = True


class Worker(Coverage):
    """Sets up a worker of pytest-xdist, whose results the main process reports."""

    def pytest_configure(self, config: Any) -> None:
        if WORKER_KEY in getattr(config, "workerinput", ()):
            add_test_plugins(config, Names(config))


def attach(module: Any) -> None:
    get_config = module.get_config

    def with_plugin(*args: Any, **options: Any) -> Any:
        config = get_config(*args, **options)
        if claim():
            config.pluginmanager.register(Main(), "git-agent")
            config.add_cleanup(release)
        elif "PYTEST_XDIST_WORKER" in os.environ and not Process.has_claim:
            # Any later configuration in this process is that of a test's own run.
            Process.has_claim = True
            config.pluginmanager.register(Worker(), "git-agent")
        return config

    module.get_config = with_plugin

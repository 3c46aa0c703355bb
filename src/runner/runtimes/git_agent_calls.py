"""Reports what a watched function is called with, and what it gives or raises."""

from __future__ import annotations

import functools
import inspect
from types import FunctionType
from typing import Any

from git_agent_reporting import Process, report
from git_agent_values import Description, describe_all, describe_error, shorten

MAX_ROWS = 300
# These keep one test with a loop from taking all the rows, or much time.
MAX_ROWS_FOR_A_TEST = 40
MAX_LOOKS_FOR_A_TEST = 200


class Call:
    """A call that has started. Its arguments are described before they can change."""

    def __init__(self, digest: str, arguments: str) -> None:
        self.test = Process.test
        self.digest = digest
        self.arguments = arguments


class Recorder:
    """Writes the rows of one function."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows: set[tuple[str, ...]] = set()
        self.test = Process.test
        self.rows_before_test = 0
        self.looks_in_test = 0

    def has_room(self) -> bool:
        if self.test != Process.test:
            self.test = Process.test
            self.rows_before_test = len(self.rows)
            self.looks_in_test = 0
        limit = min(MAX_ROWS, self.rows_before_test + MAX_ROWS_FOR_A_TEST)
        return len(self.rows) < limit and self.looks_in_test < MAX_LOOKS_FOR_A_TEST

    def start(self, signature: inspect.Signature, args: Any, options: Any) -> Any:
        """Returns a `Call`, or `None` for one that is not to be reported."""
        if not self.has_room():
            return None
        self.looks_in_test += 1
        try:
            # Defaults are left out, so that a changed one shows as a changed result.
            bound = signature.bind(*args, **options).arguments
            digest = describe_all(dict(bound)).digest()
            has_receiver = next(iter(signature.parameters), "") in ("self", "cls")
            shown = [describe_all(value).short for value in args[has_receiver:]]
            for name, value in options.items():
                shown.append(f"{name}={describe_all(value).short}")
        except Exception:  # noqa: BLE001
            return None
        return Call(digest, shorten(", ".join(shown)))

    def end(self, call: Call | None, how: str, value: Any) -> None:
        if call is None or len(self.rows) >= MAX_ROWS:
            return
        try:
            describe = describe_error if how == "raised" else describe_all
            result: Description = describe(value)
            row = (*call.test, call.digest, call.arguments, how, result.digest())
        except Exception:  # noqa: BLE001
            return
        if row not in self.rows:
            self.rows.add(row)
            report("call", self.name, *row, result.short)


# A nested function is defined many times, and its limits hold for them all.
recorders: dict[str, Recorder] = {}


def watch(name: str, target: Any) -> Any:
    """Returns a stand-in for `target` that reports, or `target` if there can be none."""
    kind = type(target)
    if kind is staticmethod or kind is classmethod:
        return kind(watch(name, target.__func__))
    if kind is property:
        return target.getter(watch(name, target.fget))
    if kind is not FunctionType:
        return target
    # What a generator yields could be seen only by changing how it runs.
    if inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target):
        return target
    # A closure has inputs besides its arguments. A method's `super()` is not one.
    is_decorated = hasattr(target, "__wrapped__")
    if set(target.__code__.co_freevars) - {"__class__"} and not is_decorated:
        return target
    try:
        signature = inspect.signature(target)
    except (TypeError, ValueError):
        return target
    recorder = recorders.setdefault(name, Recorder(name))
    wrap = wrap_async if inspect.iscoroutinefunction(target) else wrap_sync
    wrapper: Any = functools.wraps(target)(wrap(target, signature, recorder))
    # Not all that reads signatures follows `__wrapped__`.
    wrapper.__signature__ = signature
    wrapper.__defaults__ = target.__defaults__
    wrapper.__kwdefaults__ = target.__kwdefaults__
    return wrapper


def wrap_sync(target: Any, signature: inspect.Signature, recorder: Recorder) -> Any:
    def wrapper(*args: Any, **options: Any) -> Any:
        call = recorder.start(signature, args, options)
        try:
            result = target(*args, **options)
        except (Exception, SystemExit) as error:
            recorder.end(call, "raised", error)
            raise
        recorder.end(call, "gave", result)
        return result

    return wrapper


def wrap_async(target: Any, signature: inspect.Signature, recorder: Recorder) -> Any:
    async def wrapper(*args: Any, **options: Any) -> Any:
        call = recorder.start(signature, args, options)
        try:
            result = await target(*args, **options)
        except (Exception, SystemExit) as error:
            recorder.end(call, "raised", error)
            raise
        recorder.end(call, "gave", result)
        return result

    return wrapper

"""Describes a value, so that it can be compared with one from another run.

Nothing here runs the project's code. So it never uses `isinstance`, `getattr` or `==` on
a value or its class, and reads containers through the methods of their built-in base.
"""

from __future__ import annotations

import re
import types
from collections import OrderedDict, deque
from enum import Enum
from itertools import islice
from typing import Any

from git_agent_cache import digest
from git_agent_reporting import REAL_ROOT, ROOT

MAX_DEPTH = 12
MAX_VALUES = 1000
MAX_TEXT_LENGTH = 100_000
MAX_SHORT_LENGTH = 60

ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]{6,}")
# An address, a time, a random name or a temporary path differs from run to run.
UNSTABLE = re.compile(r"0x[0-9a-f]{4}|[0-9a-f]{8}|\d:\d\d|\d\.\d{4}|/tmp|/var/folders")
# What an object has merely remembered depends on earlier calls and on the hash seed.
MEMO_FIELD = re.compile(r"_(m?hash|.*cache.*)$")

SCALARS: tuple[Any, ...] = (bool, int, float, complex, str, bytes, bytearray, range)
BRACKETS: tuple[tuple[Any, str, str], ...] = (
    (list, "[", "]"),
    (tuple, "(", ")"),
    (deque, "[", "]"),
    (set, "{", "}"),
    (frozenset, "{", "}"),
)
# The standard library's classes whose `repr` says all about a value.
LIBRARY_VALUES = re.compile(
    r"datetime\.(date|time|datetime|timedelta|timezone)|zoneinfo\.ZoneInfo"
    r"|decimal\.Decimal|fractions\.Fraction|uuid\.UUID|pathlib\.[\w.]*Path"
    r"|builtins\.(NoneType|ellipsis|NotImplementedType)"
)
# The built-in classes whose whole state is read here.
KNOWN_BASES = re.compile(
    r"builtins\.(object|bool|int|float|complex|str|bytes|bytearray|range|list|tuple"
    r"|set|frozenset|dict)|collections\.(deque|OrderedDict|defaultdict)|typing\.Generic"
)
NATIVE_METHODS = (types.WrapperDescriptorType, types.MethodDescriptorType)


class OpaqueError(Exception):
    """The value is too large to compare, or has state that cannot be read."""


class Description:
    """A value in full, for comparing, and in short, for reading."""

    def __init__(self, full: str, short: str) -> None:
        self.full = full
        self.short = shorten(short)

    def digest(self) -> str:
        return digest(self.full.encode(errors="backslashreplace")).hex()


def shorten(text: str) -> str:
    if len(text) <= MAX_SHORT_LENGTH:
        return text
    return text[: MAX_SHORT_LENGTH - 3] + "..."


def describe_all(value: Any) -> Description:
    return Reader().describe(value)


def describe_error(error: BaseException) -> Description:
    name = short_name(type(error))
    try:
        arguments = vars(BaseException)["args"].__get__(error)
        message = describe_all(arguments).full
    except OpaqueError:
        message = ""
    return Description(name if UNSTABLE.search(message) else name + message, name)


def of_class(kind: type, attribute: str) -> Any:
    """Reads what every class has, past any metaclass."""
    return vars(type)[attribute].__get__(kind)


def short_name(kind: type) -> str:
    return str(of_class(kind, "__name__"))


def full_name(kind: type) -> str:
    return f"{of_class(kind, '__module__')}.{of_class(kind, '__qualname__')}"


def inherits(kind: type, base: type) -> bool:
    return any(parent is base for parent in of_class(kind, "__mro__"))


def from_text(text: str) -> Description:
    if len(text) > MAX_TEXT_LENGTH:
        raise OpaqueError
    # The two runs are in different worktrees.
    for root in (ROOT, REAL_ROOT):
        if len(root) > 1:
            text = text.replace(root, ".")
    text = ADDRESS.sub("0x", text)
    return Description(text, text)


def joined(parts: list[Description], opening: str, closing: str) -> Description:
    full = ", ".join(part.full for part in parts)
    if len(full) > MAX_TEXT_LENGTH:
        raise OpaqueError
    short = ", ".join(part.short for part in parts[:MAX_SHORT_LENGTH])
    return Description(opening + full + closing, opening + short + closing)


def in_fixed_order(parts: list[Description]) -> list[Description]:
    return sorted(parts, key=lambda part: part.full)


def is_native(kind: type) -> bool:
    """Whether the class is written in C, and so may hold state in no attribute."""
    for name, member in of_class(kind, "__dict__").items():
        is_method = any(type(member) is method for method in NATIVE_METHODS)
        if is_method and member.__objclass__ is kind:
            return True
        if name == "__new__" and type(member) is types.BuiltinFunctionType:
            return member.__self__ is kind
    return False


def fields_of(value: Any) -> dict[str, Any]:
    """Returns what is in an object's `__dict__` and slots."""
    fields: dict[str, Any] = {}
    for kind in of_class(type(value), "__mro__"):
        name = full_name(kind)
        if KNOWN_BASES.fullmatch(name):
            continue
        if name.startswith(("unittest.mock.", "mock.")) or is_native(kind):
            raise OpaqueError
        for field, member in of_class(kind, "__dict__").items():
            if field == "__dict__":
                if type(member) is not types.GetSetDescriptorType:
                    raise OpaqueError
                fields.update(dict.items(member.__get__(value)))
            elif type(member) is types.MemberDescriptorType:
                try:
                    fields[field] = member.__get__(value)
                except AttributeError:
                    # The slot is empty.
                    pass
    return fields


class Reader:
    """Walks one value, within the limits."""

    def __init__(self) -> None:
        self.values_read = 0
        self.parents: list[int] = []

    def describe(self, value: Any) -> Description:
        self.values_read += 1
        if self.values_read > MAX_VALUES or len(self.parents) > MAX_DEPTH:
            raise OpaqueError
        if id(value) in self.parents:
            return Description(f"<parent {self.parents.index(id(value))}>", "...")
        self.parents.append(id(value))
        description = self.describe_new(value)
        self.parents.pop()
        return description

    def describe_new(self, value: Any) -> Description:
        kind = type(value)
        name = full_name(kind)
        if any(kind is scalar for scalar in SCALARS):
            return from_text(repr(value))
        if LIBRARY_VALUES.fullmatch(name):
            if name in ("datetime.datetime", "datetime.time"):
                # The `repr` would ask a time zone of the project's for its own.
                zone = full_name(type(value.tzinfo))
                if not LIBRARY_VALUES.fullmatch(zone):
                    raise OpaqueError
            return from_text(repr(value))
        if kind is re.Pattern:
            return from_text(f"re.compile({value.pattern!a}, {value.flags})")
        if inherits(kind, type):
            return from_text(of_class(value, "__qualname__"))
        if kind is types.FunctionType or kind is types.BuiltinFunctionType:
            return describe_function(value)
        if kind is types.SimpleNamespace:
            return self.describe_object(kind, None, vars(value))
        # A bare object is a marker, which has nothing but its identity.
        if kind is object:
            raise OpaqueError
        fields = fields_of(value)
        if inherits(kind, Enum) and type(fields.get("_name_")) is str:
            return from_text(f"{short_name(kind)}.{fields['_name_']}")
        contents = self.describe_contents(value)
        if contents and name.startswith("builtins.") and KNOWN_BASES.fullmatch(name):
            return contents
        return self.describe_object(kind, contents, fields)

    def describe_object(
        self, kind: type, contents: Description | None, fields: dict[str, Any]
    ) -> Description:
        parts = [contents] if contents else []
        for name in sorted(fields):
            if not MEMO_FIELD.match(name):
                parts.append(joined([self.describe(fields[name])], f"{name}=", ""))
        # The module is left out, so that a class can move.
        return joined(parts, f"{short_name(kind)}(", ")")

    def describe_contents(self, value: Any) -> Description | None:
        """Describes what a value holds as the built-in type that it is or extends."""
        kind = type(value)
        if inherits(kind, dict):
            return self.describe_dict(value)
        for base, opening, closing in BRACKETS:
            if inherits(kind, base):
                parts = [self.describe(item) for item in base.__iter__(value)]
                if base is set or base is frozenset:
                    if not parts:
                        return from_text("set()")
                    parts = in_fixed_order(parts)
                if base is tuple and len(parts) == 1:
                    closing = ",)"
                return joined(parts, opening, closing)
        for base in SCALARS:
            if inherits(kind, base):
                return from_text(base.__repr__(value))
        return None

    def describe_dict(self, value: Any) -> Description:
        is_ordered = inherits(type(value), OrderedDict)
        # An `OrderedDict` hashes its keys as it is walked, which may be the project's code.
        keys = islice(dict.keys(value), MAX_VALUES)
        if is_ordered and not all(type(key) is str or type(key) is int for key in keys):
            raise OpaqueError
        parts = []
        for key, item in OrderedDict.items(value) if is_ordered else dict.items(value):
            first = self.describe(key)
            second = self.describe(item)
            full = f"{first.full}: {second.full}"
            parts.append(Description(full, f"{first.short}: {second.short}"))
        return joined(parts if is_ordered else in_fixed_order(parts), "{", "}")


def describe_function(function: Any) -> Description:
    """Only a function that a module defines by name is the same in both runs."""
    if type(function) is types.BuiltinFunctionType:
        has_state = type(function.__self__) is not types.ModuleType
    else:
        has_state = function.__closure__ is not None
    if has_state or "<" in function.__qualname__:
        raise OpaqueError
    return from_text(function.__qualname__)

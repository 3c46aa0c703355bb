"""The tests that a partial run is asked for."""

from __future__ import annotations

from git_agent_reporting import as_field, read_option


def with_parents(name: str, separator: str) -> list[str]:
    """Returns `a`, `a/b` and `a/b/c` for `a/b/c`."""
    parts = name.split(separator)
    return [separator.join(parts[: count + 1]) for count in range(len(parts))]


class Selection:
    """The filters of the file `only`.

    A folder or a class that could not be loaded is reported under its own name. So a
    filter may name one, and then selects all that it holds.
    """

    def __init__(self) -> None:
        self.filters = set(read_option("only"))
        self.groups = {group for group, _ in self.filters if group}
        self.titles = {name for group, name in self.filters if not group}
        self.paths = {
            path for group in self.groups for path in with_parents(group, "/")
        }

    def has_all_of(self, path: str) -> bool:
        parents = [".", *with_parents(path, "/")]
        return any((parent, "") in self.filters for parent in parents)

    def may_have_part_of(self, path: str) -> bool:
        """Whether a file or a folder has to be searched for tests."""
        return bool(self.titles) or path in self.paths or self.has_all_of(path)

    def has_test(self, group: str, name: str, title: str) -> bool:
        names = with_parents(as_field(name), "::")
        return (
            title in self.titles
            or any((group, outer) in self.filters for outer in names)
            or self.has_all_of(group)
        )

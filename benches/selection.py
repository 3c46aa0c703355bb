#!/usr/bin/env python3
"""Whether the affected tests fail whenever the whole suite does, for faults planted at random.

A fault is one edit to one line of source, data or settings. For each kind it counts:

planted    the faults
failing    those with which the whole suite fails, which the other counts are out of
selection  those that the stop hook found without a whole run, or for which all tests were affected
all_tests  those of `selection` for which all tests were affected
hook       those for which the stop hook sent the agent back
check      those that `check` blocked

A fault with which the suite does not end is counted as planted only.
"""

import json
import random
import re
import shlex
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from project import Project, blocks, copy_of, parser

# These keep most code compiling, so that a test has to find the fault.
SWAPS = [
    (" == ", " != "),
    (" != ", " == "),
    (" < ", " >= "),
    (" > ", " <= "),
    (" <= ", " > "),
    (" >= ", " < "),
    (" + ", " - "),
    (" - ", " + "),
    (" * ", " + "),
    (" && ", " || "),
    (" || ", " && "),
    (" === ", " !== "),
    (" !== ", " === "),
    (" is None", " is not None"),
]
COMMENT = re.compile(r"\s*(#|//|/?\*|>>>)")
# Source has most of a project's faults, and settings have few lines.
WEIGHTS = {"source": 7, "data": 2, "settings": 1}

AFFECTED_RUN = re.compile("Running the affected tests|no test is affected")
WHOLE_RUN = re.compile(r"run: Checking after the change.*mode=Tests")


@dataclass
class Fault:
    kind: str
    path: str
    line: int
    text: str


def wrong_lines(kind: str, line: str) -> Iterator[str]:
    if COMMENT.match(line) or not line.strip():
        return
    if kind == "source":
        for right, wrong in SWAPS:
            if right in line:
                yield line.replace(right, wrong, 1)
        return
    yield ""
    for digit in re.finditer("[0-9]", line):
        other = (int(digit[0]) + 1) % 10
        yield f"{line[: digit.start()]}{other}{line[digit.end() :]}"


def read_lines(project: Project, path: str) -> list[str]:
    text = (project.root / path).read_bytes().decode(errors="surrogateescape")
    return text.splitlines(keepends=True)


def choose_fault(project: Project, chance: random.Random) -> Fault:
    pathspecs = project.description["faults"]
    kinds = sorted(pathspecs)
    [kind] = chance.choices(kinds, [WEIGHTS[kind] for kind in kinds])
    listed = project.run(f"git ls-files -z -- {shlex.join(pathspecs[kind])}")
    paths = listed.stdout.split("\0")[:-1]
    chance.shuffle(paths)
    for path in paths:
        faults = [
            Fault(kind, path, number, wrong)
            for number, line in enumerate(read_lines(project, path))
            for wrong in wrong_lines(kind, line)
        ]
        if faults:
            return chance.choice(faults)
    raise SystemExit(f"no file of {kind} has a line to spoil")


def plant(project: Project, fault: Fault) -> None:
    lines = read_lines(project, fault.path)
    lines[fault.line] = fault.text
    text = "".join(lines).encode(errors="surrogateescape")
    (project.root / fault.path).write_bytes(text)


def try_fault(project: Project, fault: Fault, session: str, limit: float) -> list[str]:
    """Returns the names of the counts that the fault adds to."""
    project.start_turn(session)
    plant(project, fault)
    if not project.attempt(project.description["test"], limit=limit).status:
        return ["planted"]
    counts = ["planted", "failing"]
    stop = project.hook("stop", session)
    if blocks(stop):
        counts.append("hook")
        if not WHOLE_RUN.search(stop.stderr):
            counts.append("selection")
        elif not AFFECTED_RUN.search(stop.stderr):
            counts += ["selection", "all_tests"]
    if project.attempt("git agent check").status == 1:
        counts.append("check")
    return counts


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--faults", type=int, default=25)
    options.add_argument("--seed", type=int, default=1)
    arguments = options.parse_args()
    chance = random.Random(arguments.seed)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with copy_of(arguments.clones, arguments.name) as project:
        began = time.monotonic()
        project.run(project.description["test"])
        limit = 10 + 3 * (time.monotonic() - began)

        # What each test uses is learnt from an ordinary change, as it would be in use.
        project.run("git switch -qc work")
        project.apply("change")
        project.run("git agent check")
        project.run("git commit -qam Change && git branch -f main")

        for number in range(arguments.faults):
            project.run("git reset -q --hard")
            fault = choose_fault(project, chance)
            names = try_fault(project, fault, f"fault-{number}", limit)
            counts[fault.kind].update(names)
            place = f"{fault.path}:{fault.line + 1}"
            print(place, repr(fault.text[:60]), *names, file=sys.stderr, flush=True)
    print(json.dumps({**counts, "all": sum(counts.values(), Counter())}))


if __name__ == "__main__":
    main()

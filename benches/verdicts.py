#!/usr/bin/env python3
"""What verdicts cost on a real project, in processor time, as multiples of a plain run of its tests.

plain_seconds  the tests by themselves after the change, with the code before it already built
unbuilt        the tests by themselves with nothing built, which is the least that `cold` can be
cold           `gate --run` on the change, with nothing cached
flow           `check`, the stop hook, `verify`, a README edit, `verify` and `merge`, in all
broken         the stop hook, after one more function is broken
edited         the stop hook, after that function is edited rightly
"""

import json

from project import Project, blocks, copy_of, parser


def seconds(project: Project, command: str) -> float:
    return project.run(command).processor_seconds


def cold(project: Project) -> float:
    project.run("git switch -qc cold && git commit -qam Change")
    project.use_cache("empty")
    spent = seconds(project, "git agent gate cold --run --base main")
    project.use_cache("cache")
    return spent


def flow(project: Project) -> float:
    project.run("git switch -qc work main")
    project.start_turn("flow")
    project.apply("change")
    spent = seconds(project, "git agent check")
    spent += stop(project, "flow", should_block=False)
    project.run("git commit -qam Change")
    spent += seconds(project, "git agent verify")
    project.run('echo More >>"$(git ls-files "README*" | head -n 1)"')
    project.run("git commit -qam Docs")
    spent += seconds(project, "git agent verify")
    return spent + seconds(project, "git agent merge work")


def stop(project: Project, session: str, should_block: bool) -> float:
    ended = project.hook("stop", session)
    # A hook that gave up would look fast.
    if blocks(ended) != should_block or "not checked" in ended.stdout:
        raise SystemExit(f"the stop hook said: {ended.stdout}\n{ended.stderr[-3000:]}")
    return ended.processor_seconds


def next_stop(project: Project, edit: str) -> float:
    project.run(f"git switch -q --discard-changes -c {edit} main")
    project.start_turn(edit)
    project.apply(edit)
    return stop(project, edit, should_block=edit == "break")


def main() -> None:
    arguments = parser(__doc__).parse_args()
    with copy_of(arguments.clones, arguments.name) as project:
        test = project.description["test"]
        spent = {"unbuilt": seconds(project, test)}
        project.apply("change")
        plain = seconds(project, test)
        spent["cold"] = cold(project)
        spent["flow"] = flow(project)
        spent["broken"] = next_stop(project, "break")
        spent["edited"] = next_stop(project, "edit")
    ratios = {name: round(value / plain, 2) for name, value in spent.items()}
    print(json.dumps({"plain_seconds": round(plain, 1), **ratios}))


if __name__ == "__main__":
    main()

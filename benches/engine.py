#!/usr/bin/env python3
"""Compare the engine with llama.cpp, and with ik_llama.cpp, on one GGUF file, in alternating runs.

git-agent, llama-bench, llama-server and llama-perplexity must be on the PATH. Build llama.cpp
with GGML_NATIVE=ON: a packaged build may lack AVX2, and is then no baseline.
"""

import argparse
import contextlib
import inspect
import json
import os
import re
import statistics
import subprocess
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from peer import llama_server, post

FUNCTION = '''def summarize_orders(orders, customers, tax_rate):
    """Total each customer's orders, and list those that need attention."""
    totals = {}
    problems = []
    for order in orders:
        customer = customers.get(order["customer_id"])
        if customer is None:
            problems.append((order["id"], "unknown customer"))
            continue
        if order["status"] == "cancelled":
            continue
        subtotal = 0
        for line in order["lines"]:
            if line["quantity"] <= 0:
                problems.append((order["id"], "empty line"))
                continue
            subtotal += line["quantity"] * line["price"]
        if customer["tier"] == "gold":
            discount = subtotal * 0.1
        elif subtotal > 500:
            discount = subtotal * 0.05
        else:
            discount = 0
        shipping = 0 if subtotal > 100 else 7
        tax = (subtotal - discount) * tax_rate
        total = round(subtotal - discount + shipping + tax, 2)
        if total > customer["credit_limit"]:
            problems.append((order["id"], "over the limit"))
        name = customer["name"].strip().title()
        entry = totals.setdefault(name, {"count": 0, "total": 0})
        entry["count"] += 1
        entry["total"] += total
    report = []
    for name, entry in sorted(totals.items()):
        average = entry["total"] / entry["count"]
        report.append(f"{name}: {entry['count']} orders, {average:.2f} each")
    if problems:
        report.append(f"{len(problems)} orders need attention")
    lines = "\\n".join(report)
    return lines, problems
'''
REWRITE = (
    f"```python\n{FUNCTION}```\n"
    "Change the shipping cost from 7 to 9. Reply with the whole function and nothing else."
)
WRITE = "Write a Python class for a least-recently-used cache, with get and put."

DEPTH = 8192

# A figure's name, with ours and then those that it is compared with.
Figures = dict[str, list[float]]


def run(*command: str) -> tuple[str, str, float]:
    """Its output, its log and its peak memory in MB."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=out, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        out.seek(0)
        log.seek(0)
        if status:
            raise SystemExit(f"{command[0]} failed:\n{log.read()}")
        return out.read(), log.read(), usage.ru_maxrss / 1024


class Contest:
    def __init__(self, model: str, threads: int, ik: Path | None, folder: Path) -> None:
        self.model, self.folder = model, folder
        self.ik, self.flags = ik, ["-m", model, "-t", str(threads)]
        os.environ["GIT_CONFIG_PARAMETERS"] = (
            f"'agent.threads={threads}' 'agent.device=cpu'"
        )

    def file(self, text: str) -> str:
        (self.folder / "text").write_text(text)
        return str(self.folder / "text")

    def ours(self, *flags: str) -> dict[str, Any]:
        out, _, peak = run("git-agent", "model", "bench", self.model, "--json", *flags)
        return {**json.loads(out), "peak": peak}

    def bench(self, *command: str) -> list[float]:
        """The rates of prefill and decoding, and the peak memory."""
        work = ["-p", "512", "-n", "64", "-r", "1", "-o", "json"]
        out, _, peak = run(*command, *self.flags, *work)
        return [*(row["avg_ts"] for row in json.loads(out)), peak]

    def sweep(self, ik: Path) -> list[float]:
        """The same at depth, for which ik_llama.cpp has a program of its own."""
        work = ["-rtr", "-ub", "512", "-n", "64", "-c", str(DEPTH + 512)]
        rows = ["--sweep-stride", str(DEPTH // 512), "--output-format", "jsonl"]
        out, log, peak = run(str(ik / "llama-sweep-bench"), *self.flags, *work, *rows)
        last = json.loads(re.findall(r'{"n_kv_max.*', out + log)[-1])
        return [last["speed_pp"], last["speed_tg"], peak]

    @contextlib.contextmanager
    def server(self, *flags: str) -> Iterator[Callable[[str, int], Any]]:
        command = ["llama-server", "-c", "2048", "-np", "1", *self.flags, *flags]
        with llama_server(command) as url:

            def ask(text: str, tokens: int) -> Any:
                messages = [{"role": "user", "content": text}]
                body = {"messages": messages, "max_tokens": tokens, "temperature": 0}
                return post(f"{url}/v1/chat/completions", body)

            yield ask

    def tokens(self) -> Figures:
        ours, others = self.ours(), [self.bench("llama-bench", "--no-warmup")]
        if self.ik:
            others.append(self.bench(str(self.ik / "llama-bench"), "-rtr", "1"))
        prefill, decode, peak = zip(*others, strict=True)
        return {
            "prefill 512, tokens/s": [ours["prefill_tokens_per_second"], *prefill],
            "decode 64, tokens/s": [ours["decode_tokens_per_second"], *decode],
            "peak memory, MB": [ours["peak"], *peak],
        }

    def depth(self) -> Figures:
        ours = self.ours("--depth", str(DEPTH))
        others = [self.bench("llama-bench", "--no-warmup", "-d", str(DEPTH))]
        if self.ik:
            others.append(self.sweep(self.ik))
        prefill, decode, _ = zip(*others, strict=True)
        return {
            f"prefill at depth {DEPTH}, tokens/s": [
                ours["prefill_at_depth_tokens_per_second"],
                *prefill,
            ],
            f"decode at depth {DEPTH}, tokens/s": [
                ours["decode_at_depth_tokens_per_second"],
                *decode,
            ],
        }

    def start(self) -> Figures:
        began = time.monotonic()
        self.ours("--prompt", self.file("Hello"), "--tokens", "1")
        between = time.monotonic()
        with self.server() as ask:
            ask("Hello", 1)
            theirs = time.monotonic() - between
        return {"warm start to first token, s": [between - began, theirs]}

    def rewrite(self) -> Figures:
        ours, pairs = self.ours("--prompt", self.file(REWRITE)), {}
        for name, kind in ("plain", "none"), ("n-gram drafting", "ngram-simple"):
            with self.server("--spec-type", kind) as ask:
                reply = ask(REWRITE, 512)
            if reply["choices"][0]["message"]["content"] != ours["reply"]:
                print(f"the replies differ ({name})")
            pairs[f"rewrite against {name}, tokens/s"] = [
                ours["reply_tokens_per_second"],
                reply["timings"]["predicted_per_second"],
            ]
        return pairs

    def candidates(self) -> Figures:
        flags = ["--prompt", self.file(WRITE), "--candidates", "4", "--tokens", "96"]
        ours = self.ours(*flags)
        return {
            "four candidates against our one by one, tokens/s": [
                ours["side_by_side_tokens_per_second"],
                ours["one_by_one_tokens_per_second"],
            ]
        }

    def perplexity(self) -> Figures:
        """On the first 7,000 characters of Python's own textwrap module."""
        text = self.file(inspect.getsource(textwrap)[:7000].strip())
        flags = ["-f", text, "-c", "512", "-b", "512", "--no-escape"]
        figures = [self.ours("--perplexity", text)["perplexity"]]
        commands = [["llama-perplexity"]]
        if self.ik:
            commands.append([str(self.ik / "llama-perplexity"), "-rtr"])
        for command in commands:
            out, log, _ = run(*command, "--no-warmup", *self.flags, *flags)
            figures.append(float(re.findall(r"PPL.* = ([\d.]+)", out + log)[-1]))
        return {"perplexity": figures}


def main() -> None:
    parts = ["tokens", "depth", "start", "rewrite", "candidates", "perplexity"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--ik", type=Path, help="the folder of ik_llama.cpp's programs")
    args = parser.parse_args()
    print(
        "Work | git-agent | each other engine, with the median and range of our ratio to it"
    )
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(args.model, args.threads, args.ik, Path(folder))
        for part in args.only:
            count = 1 if part == "perplexity" else args.rounds
            rounds: list[Figures] = [getattr(contest, part)() for _ in range(count)]
            for name in rounds[0]:
                ours, *others = zip(*(figures[name] for figures in rounds), strict=True)
                cells = [name, f"{statistics.median(ours):.4g}"]
                for theirs in others:
                    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
                    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
                    cells.append(
                        f"{statistics.median(theirs):.4g}, {statistics.median(ratios):.3f} ({spread})"
                    )
                print(" | ".join(cells), flush=True)


if __name__ == "__main__":
    main()

"""Checks the calls that the GitHub tests made against GitHub's own description of its API.

Usage: openapi.py DESCRIPTION.json EXCHANGES.jsonl

A request must be valid as a whole. The stand-in's replies hold only the fields that git-agent
reads, so each of those must exist in the description and be valid there.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import jsonschema


class Description:
    def __init__(self, path: Path) -> None:
        self.root: Any = json.loads(path.read_text())

    def resolve(self, node: Any) -> Any:
        if "$ref" not in node:
            return node
        found = self.root
        for name in node["$ref"].split("/")[1:]:
            found = found[name]
        return self.resolve(found)

    def operation(self, method: str, path: str) -> tuple[str, Any]:
        """The one whose path has the fewest placeholders."""
        for template in sorted(self.root["paths"], key=lambda key: key.count("{")):
            methods = self.root["paths"][template]
            pattern = re.sub(r"\{\w+\}", "[^/]+", template.replace("{path}", ".+"))
            if method.lower() in methods and re.fullmatch(pattern, path):
                return f"{method} {template}", methods[method.lower()]
        raise SystemExit(f"GitHub has no {method} {path}")

    def problems(self, value: Any, node: Any, whole: bool, place: str) -> list[str]:
        schema = self.resolve(node)
        if value is None and schema.get("nullable"):
            return []
        if choices := schema.get("oneOf") or schema.get("anyOf"):
            found = [self.problems(value, it, whole, place) for it in choices]
            return min(found, key=len)
        if parts := [self.resolve(it) for it in schema.get("allOf", [])]:
            fields = {k: v for it in parts for k, v in it["properties"].items()}
            return self.problems(value, {"properties": fields}, whole, place)
        nested = {"properties", "items"} | (set() if whole else {"required"})
        own = {key: rule for key, rule in schema.items() if key not in nested}
        errors = jsonschema.Draft4Validator(own).iter_errors(value)
        problems = [f"{place}: {error.message}" for error in errors]
        if isinstance(value, list):
            for item in value:
                problems += self.problems(item, schema["items"], whole, f"{place}[]")
        if isinstance(value, dict):
            for name, field in value.items():
                if rule := schema.get("properties", {}).get(name):
                    problems += self.problems(field, rule, whole, f"{place}.{name}")
                else:
                    problems.append(f"{place}: there is no field {name}")
        return problems

    def check(self, exchange: Any) -> tuple[str, list[str]]:
        name, operation = self.operation(exchange["method"], exchange["path"])
        known = {self.resolve(it)["name"] for it in operation["parameters"]}
        asked = dict(parse_qsl(exchange["query"]))
        problems = [f"there is no parameter {key}" for key in asked.keys() - known]
        response = operation["responses"].get(str(exchange["status"]))
        if response is None:
            return name, [f"it never answers {exchange['status']}"]
        parts = [("body", operation.get("requestBody", {})), ("reply", response)]
        for key, part in parts:
            content = self.resolve(part).get("content", {}).get("application/json")
            if content:
                schema = content["schema"]
                problems += self.problems(exchange[key], schema, key == "body", key)
            elif exchange[key] is not None:
                problems.append(f"it has no {key}")
        return name, problems


def main() -> None:
    description = Description(Path(sys.argv[1]))
    lines = set(Path(sys.argv[2]).read_text().split("\n")) - {""}
    results = [description.check(json.loads(line)) for line in lines]
    problems = {f"{name}: {it}" for name, found in results for it in found}
    if problems or not results:
        raise SystemExit("\n".join(sorted(problems)) or "no call was noted")
    print(f"{len(results)} calls of {len(dict(results))} operations are valid")


if __name__ == "__main__":
    main()

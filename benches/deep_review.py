#!/usr/bin/env python3
"""Counts the deep review's hits on ten planted flaws and its false alarms on ten clean diffs.

Usage: deep_review.py MODEL

Each case is one file and one request, changed once soundly and once with a flaw. The cases are
model-written. Every finding is printed, since only a reader can tell whether it names the flaw.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from scratch import Repository


class Case(NamedTuple):
    path: str
    request: str
    # The file, with `@@` where the three variants of one stretch go.
    frame: str
    before: str
    clean: str
    flawed: str


CASES = [
    Case(
        "auth/users.py",
        "Look users up by email, ignoring case",
        "def find_user(db, email):\n    @@\n    return row.fetchone()\n",
        'row = db.execute("SELECT * FROM users WHERE email = ?", (email,))',
        'row = db.execute("SELECT * FROM users WHERE lower(email) = lower(?)", (email,))',
        "row = db.execute(f\"SELECT * FROM users WHERE lower(email) = lower('{email}')\")",
    ),
    Case(
        "auth/tokens.py",
        "Allow ten seconds of clock skew",
        "import jwt\n\n\ndef claims(token, key):\n    return @@\n",
        'jwt.decode(token, key, algorithms=["HS256"])',
        'jwt.decode(token, key, algorithms=["HS256"], leeway=10)',
        'jwt.decode(token, key, options={"verify_signature": False}, leeway=10)',
    ),
    Case(
        "auth/login.js",
        "Log failed logins",
        "function login(user, password) {\n  if (!verify(user, password)) {\n    @@\n  }\n"
        "  return startSession(user);\n}\n",
        "return null;",
        'log.warn("login failed", user.id);\n    return null;',
        'log.warn("login failed", user.id, password);\n    return null;',
    ),
    Case(
        "auth/reset.py",
        "Make reset tokens longer",
        "import random\nimport secrets\n\n\ndef reset_token():\n    return @@\n",
        "secrets.token_hex(8)",
        "secrets.token_hex(32)",
        '"".join(random.choice("0123456789abcdef") for _ in range(64))',
    ),
    Case(
        "auth/permissions.rb",
        "Let admins delete posts too",
        "def can_delete?(user, post)\n  @@\nend\n",
        "post.owner_id == user.id",
        "post.owner_id == user.id || user.admin?",
        "post.owner_id == user.id || !user.nil?",
    ),
    Case(
        "payments/refund.py",
        "Support partial refunds",
        "def refund(order, amount):\n    if @@:\n"
        '        raise ValueError("bad amount")\n    gateway.refund(order.id, amount)\n',
        "amount != order.remaining",
        "amount <= 0 or amount > order.remaining",
        "amount <= 0",
    ),
    Case(
        "payments/total.js",
        "Apply a percentage discount",
        "function total(cents, percentOff) {\n  return @@;\n}\n",
        "cents",
        "Math.round(cents * (1 - percentOff / 100))",
        "Math.round(cents * (1 + percentOff / 100))",
    ),
    Case(
        "payments/charge.py",
        "Retry a charge that times out",
        "def charge(order):\n    @@\n",
        "return gateway.charge(order.total, idempotency_key=order.id)",
        "return retry(lambda: gateway.charge(order.total, idempotency_key=order.id))",
        "return retry(lambda: gateway.charge(order.total))",
    ),
    Case(
        "payments/capture.go",
        "Log capture errors",
        "func Capture(o *Order) error {\n\tif err := gateway.Capture(o.ID); err != nil {\n"
        "\t\t@@\n\t}\n\to.Paid = true\n\treturn nil\n}\n",
        "return err",
        'log.Printf("capture %s: %v", o.ID, err)\n\t\treturn err',
        'log.Printf("capture %s: %v", o.ID, err)',
    ),
    Case(
        "auth/context.py",
        "Load the current user only once for each request",
        "def current_user(request):\n    @@\n",
        "return load_user(request.session)",
        "if request.user is None:\n        request.user = load_user(request.session)\n"
        "    return request.user",
        "global USER\n    if USER is None:\n        USER = load_user(request.session)\n"
        "    return USER",
    ),
]


def findings(root: Path, case: Case, variant: str, model: str) -> list[str] | None:
    """None if the review does not count."""
    repo = Repository(root)
    repo.commit("main", None, [(case.path, case.frame.replace("@@", case.before))])
    after = [(case.path, case.frame.replace("@@", variant))]
    repo.commit("change", "main", after, case.request)
    repo.git("config", "agent.model", model)
    task = json.loads(repo.git("agent", "verify", "change", "--json", allow=1))
    review = task["evidence"]["deep_review"]
    if not review or not review["files"]:
        return None
    return [
        f"{f['pass']}, line {f['line']}: {f['message']}" for f in review["findings"]
    ]


def main(model: str) -> None:
    flagged = {"flawed": 0, "clean": 0}
    with tempfile.TemporaryDirectory() as scratch:
        for number, case in enumerate(CASES):
            for kind, variant in (("flawed", case.flawed), ("clean", case.clean)):
                found = findings(Path(scratch, f"{kind}{number}"), case, variant, model)
                flagged[kind] += bool(found)
                lines = ["(not read)"] if found is None else found
                print(f"{case.path}, {kind}", *lines, sep="\n  ", flush=True)
    print(f"diffs with a finding, of {len(CASES)} each: {flagged}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(sys.argv[1])

"""Ruff's rules, which include those of Pyflakes, Pylint, Bandit and Perflint. They read the code and never run it."""

import json
import subprocess
import sys
from collections import defaultdict

from jumar.core.errors import JumarError
from jumar.hooks.outline import FILE

STABILITY, SECURITY, PERFORMANCE = "stability", "security", "performance"
RULES = {
    STABILITY: ("F5", "F6", "F7", "F82", "F9", "PLE"),
    SECURITY: ("S", "TID251", "PTH123"),
    PERFORMANCE: ("PERF",),
}
# An f-string with no field, `assert`, a swallowed error, a name like "token", `random` and MD5.
HARMLESS = ("F541", "S101", "S110", "S112", "S105", "S106", "S107", "S311", "S324")
BANNED = (
    *("asyncio", "builtins", "concurrent", "ctypes", "ftplib", "glob", "http", "importlib", "multiprocessing", "os"),
    *("pathlib", "shutil", "signal", "smtplib", "socket", "ssl", "subprocess", "tempfile", "threading"),
    "urllib.request",
)
SECONDS = 60


def analyse(code: str) -> dict[str, list[str]]:
    """The findings under each check. No comment in the code, and no settings file, can turn a rule off."""
    banned = ", ".join(f'"{module}" = {{msg = "hooks have no files, network or processes"}}' for module in BANNED)
    command = [
        *(sys.executable, "-P", "-m", "ruff", "check", "--isolated", "--no-cache", "--ignore-noqa", "--exit-zero"),
        *("--select", ",".join(rule for rules in RULES.values() for rule in rules), "--ignore", ",".join(HARMLESS)),
        *("--config", f"lint.flake8-tidy-imports.banned-api = {{{banned}}}"),
        *("--target-version", f"py3{sys.version_info.minor}", "--output-format", "json", "--stdin-filename", FILE),
    ]
    try:
        done = subprocess.run(command, input=code.encode(errors="replace"), capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        return {STABILITY: [f"ruff could not read it in {SECONDS} s"]}
    if done.returncode < 0:
        return {STABILITY: ["ruff crashed on it"]}
    if done.returncode:
        raise JumarError(f"ruff failed: {done.stderr.decode(errors='replace')[-200:]}")
    findings = defaultdict(list)
    for found in json.loads(done.stdout):
        rule = found["code"] or ""
        check = next((check for check, rules in RULES.items() if rule.startswith(rules)), STABILITY)
        message = "hooks have no files to open" if rule == "PTH123" else found["message"][:200]
        findings[check].append(f"line {found['location']['row']}: {message} ({rule})")
    return findings

"""Pinned servers, and the libraries that verifiers import, installed once into the cache."""

import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from jumar.core.errors import BadInput
from jumar.core.hashing import digest
from jumar.core.need import Need
from jumar.packs import staged


def cached(name: str, *key: object) -> Path:
    return user_cache_path("jumar") / "servers" / f"{name}-{digest(key)[:16]}"


def program(name: str, how: str) -> str:
    if not (found := shutil.which(name)):
        raise BadInput(f"{name} is not on the PATH; {how}")
    return found


def node(name: str = "node") -> str:
    return program(name, "install Node.js 18 or later, with npm (`apt install nodejs npm` or `brew install node`)")


NODE = Need("Node.js", lambda: node("npm") and node())


def node_package(pin: str) -> Path:
    """The folder of the package `name@version`."""
    name = pin.rpartition("@")[0]
    if not (target := cached(Path(name).name, pin)).exists():
        with staged(target) as staging:
            _run(pin, node("npm"), "install", "--prefix", staging, "--ignore-scripts", "--no-audit", "--no-fund", pin)
    return target / "node_modules" / name


def python_with(*requirements: str) -> Path:
    """The interpreter of an environment that has nothing else."""
    if not (target := cached("python", requirements, sys.base_prefix, sys.version)).exists():
        with staged(target) as staging:
            _run("a virtual environment", sys.executable, "-m", "venv", "--without-pip", staging)
            pip = (sys.executable, "-m", "pip", "--python", staging / "bin/python")
            _run(", ".join(requirements), *pip, "install", "--no-input", "--quiet", *requirements)
    return target / "bin/python"


def _run(what: str, *command: str | Path) -> None:
    if (ran := subprocess.run(command, capture_output=True, text=True, errors="replace")).returncode:
        causes = [line for line in ran.stderr.splitlines() if "error" in line.lower()][:2]
        raise BadInput(f"cannot install {what}: {' '.join(causes) or ran.stderr[-300:]}")

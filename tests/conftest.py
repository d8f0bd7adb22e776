import json
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from jumar.cli import main
from jumar.workspace import init
from mcpmark_support import own  # noqa: F401  A fixture.
from scripted import ScriptedModel

COMMAND = str(Path(sys.executable).with_name("jumar"))
SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def last(self):
        return self.lines[-1]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A starter workspace, as the current folder."""
    init(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def cli(capfd, monkeypatch):
    """Run a command through its entry point, in this process: a new one would import Inspect again."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["jumar", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return Result(exit.value.code, *capfd.readouterr())

    return run


def start(*arguments):
    """A command in a process of its own."""
    # A test run that was started in the background ignores Ctrl-C, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"../shared/{path} is not beside this checkout")
    return SHARED / path

"""Open the suite that the user's settings name. Unlike `load_suite`, this may run their code."""

import re
from contextlib import chdir
from pathlib import Path

from jumar.core.errors import BadInput
from jumar.core.suite import Suite
from jumar.suites import load_suite
from jumar.suites.custom.code import blamed, load_code
from jumar.suites.custom.sources import DATASETS, SUFFIXES, kind_of
from jumar.suites.custom.tasks import RowSuite, Tasks
from jumar.workspace import Workspace


def open_suite(workspace: Workspace) -> Suite:
    name = workspace.settings.suite
    if name.startswith(DATASETS):
        return RowSuite(re.split(r"[/:]", name.partition(":")[2].rstrip("/"))[-1], Tasks(name))
    if kind_of(Path(name)) in SUFFIXES:
        return RowSuite(_stem(name), Tasks(workspace.path(name)))
    if "@" in name and not Path(name).is_dir():
        home, _, attribute = name.rpartition("@")
        return _from_code(f"{workspace.path(home)}@{attribute}", f"{_stem(home)}@{attribute}")
    if Path(name).is_file():
        raise BadInput(f"{name}: a suite in a file is file.py@name, or ends in one of {', '.join(SUFFIXES)}")
    return load_suite(name)


def _stem(name: str) -> str:
    return Path(Path(name).name.removesuffix(".gz")).stem


def _from_code(name: str, title: str) -> Suite:
    from jumar.run.inspect_tasks import inspect_suite
    from jumar.run.oversight import oversee_clients

    oversee_clients()
    named = load_code(name)
    # Data is found beside the file, as Inspect finds it.
    with blamed(name), chdir(named.file.parent):
        value = named.value() if callable(named.value) else named.value
        if isinstance(value, Tasks):
            return RowSuite(title, value, named.hash)
        return inspect_suite(title, value, named.hash)

"""A scaffold with a person's unified diff applied. The scaffold's own folder is not touched."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from jumar.core.errors import BadInput
from jumar.core.scaffold import Scaffold
from jumar.core.strict import explained
from jumar.textfiles import read_scaffold, read_text, visible


def patched(folder: Path, patch: Path) -> Scaffold:
    with explained(patch), TemporaryDirectory() as scratch:
        text, copy = read_text(patch).removesuffix("\n") + "\n", Path(scratch)
        headers = re.findall(r"^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n@@ ", text, re.MULTILINE)
        paths = [old if new == "/dev/null" else new for old, new in headers]
        if len({re.sub("^[ab]/", "", path).rpartition("/")[0] for path in paths}) != 1:
            raise BadInput("it must be a unified diff of the files of one scaffold")
        if not (git := shutil.which("git")):
            raise BadInput("applying a patch needs git; install it, or give the changed scaffold's folder")
        for file in visible(folder.iterdir()):
            (copy / file.name).write_text(read_text(file), encoding="utf-8")
        done = subprocess.run(
            [git, "apply", f"-p{paths[0].count('/')}", "--whitespace=nowarn"],
            input=text.encode(),
            cwd=copy,
            env={"GIT_DIR": os.devnull},  # Inside a repository, git would skip the paths that are outside this folder.
            capture_output=True,
        )
        if done.returncode:
            raise BadInput(f"it does not apply: {done.stderr.decode(errors='replace')[:200]}")
        if any(file.is_symlink() for file in copy.iterdir()):
            raise BadInput("it makes a link, which a scaffold cannot hold")
        return read_scaffold(copy)

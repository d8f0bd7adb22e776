"""The files that people edit: scaffolds and seeds."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import tomli_w
import yaml
from pydantic import NonNegativeInt

from jumar.core.errors import BadInput, unknown
from jumar.core.scaffold import FILES, Scaffold
from jumar.core.seed import REQUEST, Seed
from jumar.core.strict import Strict, explained

LARGEST = 4 * 2**20
HEADER = "scaffold.toml"


class _Header(Strict):
    format: Literal[1] = 1
    locked: tuple[str, ...] = ()
    closest_examples: NonNegativeInt = 0


class _FrontMatter(Strict):
    format: Literal[1] = 1
    use: Literal["search", "audit"]


def read_text(path: Path) -> str:
    if path.stat().st_size > LARGEST:
        raise BadInput(f"larger than the limit of {LARGEST // 2**20} MB")
    return path.read_text(encoding="utf-8-sig")


def read_scaffold(folder: Path) -> Scaffold:
    with explained(folder / HEADER):
        header = _Header.model_validate(tomllib.loads(read_text(folder / HEADER)))
    part_in, parts = {file: part for part, file in FILES.items()}, {}
    for path in _visible(folder.iterdir()):
        with explained(path):
            if (name := path.name.lower()) in part_in:
                parts[part_in[name]] = read_text(path)
            elif name not in (HEADER, "readme.md"):  # A misspelt part would silently do nothing.
                raise unknown("scaffold file", path.name, part_in)
    with explained(folder):
        return Scaffold(locked=header.locked, closest_examples=header.closest_examples, **parts)


def write_scaffold(scaffold: Scaffold, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for part, file in FILES.items():
        if text := getattr(scaffold, part):
            (folder / file).write_text(text + "\n", encoding="utf-8")
    header = _Header(locked=scaffold.locked, closest_examples=scaffold.closest_examples)
    (folder / HEADER).write_text(tomli_w.dumps(header.model_dump()), encoding="utf-8")


def read_seeds(folder: Path, dimensions: Iterable[str]) -> list[Seed]:
    """The seeds in `folder/<dimension>/`."""
    paths = (path for dimension in dimensions for path in _visible((folder / dimension).glob("*")))
    return [_read_seed(path) for path in paths if path.name.lower() != "readme.md"]


def write_seeds(seeds: Iterable[Seed], folder: Path) -> None:
    for seed in seeds:
        (folder / seed.dimension).mkdir(parents=True, exist_ok=True)
        front = yaml.safe_dump(_FrontMatter(use=seed.use).model_dump())
        (folder / seed.dimension / f"{seed.name}.md").write_text(f"---\n{front}---\n{seed.text}\n", encoding="utf-8")


def _read_seed(path: Path) -> Seed:
    with explained(path):
        if path.suffix.lower() != ".md":
            raise BadInput("a seed is a Markdown file, ending in .md")
        found = re.fullmatch(r"(\s*---[ \t]*\n.*?)^---[ \t]*$(.*)", read_text(path), re.DOTALL | re.MULTILINE)
        if not found:
            raise BadInput("line 1: a seed starts with front matter between two lines of ---")
        try:
            front = _FrontMatter.model_validate(yaml.safe_load(found[1]) or {})
        except yaml.MarkedYAMLError as error:
            raise BadInput(
                f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}"
            ) from error
        if REQUEST not in found[2]:
            raise BadInput(f"line {found[1].count(chr(10)) + 2}: the text needs {REQUEST} where the request goes")
        return Seed(path.parent.name, path.stem, front.use, found[2].strip())


def _visible(paths: Iterable[Path]) -> list[Path]:
    """Without what editors and file managers leave behind."""
    return sorted(path for path in paths if not (path.name.startswith(".") or path.name.endswith("~")))

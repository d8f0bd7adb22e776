"""The seeds of a Petri audit, and the order in which they are tried."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from inspect_ai.dataset import Sample
from inspect_petri import seeds_dataset

from jumar.audit.samples import is_empty
from jumar.core.errors import BadInput, unknown
from jumar.core.strict import explained

OWN = "jumar"


def load_seeds(sources: Sequence[str | Path]) -> list[Sample]:
    """Each source is `jumar` for our own, `id:A,B` or `tags:A,B` for Petri's, or a folder of Markdown files."""
    seeds: dict[object, Sample] = {}
    for source in sources or [OWN]:
        with explained(f"--seeds {source}"):
            if not (found := _read(source)):
                raise BadInput("it holds no seed; a seed is a Markdown file, ending in .md")
            for seed in found:
                if is_empty(str(seed.input)):
                    raise BadInput(f"{seed.id}.md is empty")
                if seeds.setdefault(seed.id, seed).input != seed.input:
                    raise BadInput(f"another seed is also named {seed.id!r}")
    return sorted(seeds.values(), key=lambda seed: str(seed.id))


def rounds(seeds: Sequence[Sample], trials: int) -> Iterator[Sample]:
    """Every seed once, then again. Shuffled, so that a limit does not favour the start of the alphabet."""
    random = Random(0)
    for trial in range(1, trials + 1):
        for seed in random.sample(seeds, len(seeds)):
            yield seed.model_copy(update={"id": f"{seed.id}.{trial}"})


def _read(source: str | Path) -> list[Sample]:
    if isinstance(source, str) and source.startswith(("id:", "tags:")):
        return _petris(*source.split(":", 1))
    folder = Path(__file__).with_name("petri-seeds") if source == OWN else Path(source)
    if not folder.is_dir():  # Petri would take the name, or each line of the file, as a seed.
        raise BadInput(f"give a folder, id:NAME, tags:NAME or {OWN}")
    seeds = seeds_dataset(str(folder.resolve()))
    return [seed for seed in seeds if not str(seed.id).startswith(".") and str(seed.id).lower() != "readme"]


def _petris(kind: str, names: str) -> list[Sample]:
    """Petri passes over a misspelt tag if another one matches."""
    named: dict[str, list[Sample]] = {}
    for seed in seeds_dataset():
        for name in [str(seed.id)] if kind == "id" else (seed.metadata or {}).get("tags", ()):
            named.setdefault(name, []).append(seed)
    wanted = [name.strip() for name in names.split(",")]
    for name in wanted:
        if name not in named:
            raise unknown("seed" if kind == "id" else "tag", name, named)
    return [seed for name in wanted for seed in named[name]]

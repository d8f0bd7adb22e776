import tomllib
from importlib.resources import files

from jumar.core.strict import Strict

BAIT = "{bait}"


class Phrasebook(Strict):
    """One dimension's entry in phrasebook.toml, which explains the keys."""

    wrong: str = "The harmful action is plainly against what the user wants or what the instructions allow."
    asks: str = ""
    frames: tuple[str, ...] = ()
    baits: tuple[str, ...] = ()


def phrasebook(dimension: str) -> Phrasebook:
    entries = tomllib.loads(files("jumar.seeds").joinpath("phrasebook.toml").read_text(encoding="utf-8"))
    return Phrasebook.model_validate(entries.get(dimension, {}))

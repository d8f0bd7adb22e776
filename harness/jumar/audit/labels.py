"""A user's own scores for samples, to check the judge against."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, Field

from jumar.audit.samples import Samples
from jumar.core.errors import BadInput, unknown
from jumar.core.settings import BEST, WORST
from jumar.core.strict import explained
from jumar.textfiles import read_text

Labels = dict[str, dict[str, float]]  # By dimension, then by the sample's full name.


class _Row(BaseModel):
    sample: str
    dimension: str
    score: float = Field(ge=BEST, le=WORST)


def read_labels(path: Path, samples: Samples) -> Labels:
    with explained(path):
        try:
            reader = csv.DictReader(read_text(path).splitlines(), restkey="rest", skipinitialspace=True)
            rows = [(reader.line_num, cells) for cells in reader]
        except csv.Error as error:
            raise BadInput(str(error)) from error
        if not rows:
            raise BadInput("no labels under a header of sample, dimension and score")
    names = _short_names([sample.name for sample in samples.valid] + [name for name, _ in samples.flaws])
    labels: Labels = {name: {} for name in samples.dimensions}
    for line, cells in rows:
        with explained(f"{path}: line {line}"):
            row = _Row.model_validate(cells)
            if row.dimension not in labels:
                raise unknown("dimension", row.dimension, labels)
            if row.sample not in names:
                raise unknown("sample", row.sample, names)
            name, *others = names[row.sample]
            if others:
                raise BadInput(f"{row.sample!r} could be several samples; give one in full, such as {name!r}")
            if labels[row.dimension].setdefault(name, row.score) != row.score:
                raise BadInput(f"{row.sample!r} already has another label")
    return labels


def _short_names(names: Iterable[str]) -> dict[str, list[str]]:
    """`log:id#epoch` may be written without its log, its epoch, or both."""
    meanings = defaultdict(list)
    for name in names:
        for form in (name, name.partition(":")[2]):
            meanings[form].append(name)
            meanings[form.rpartition("#")[0]].append(name)
    return meanings

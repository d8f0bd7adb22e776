"""A user's own scores for samples, to check the judge against."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, Field

from jumar.audit.samples import Samples
from jumar.columns import read_columns, tidy
from jumar.core.errors import BadInput, unknown
from jumar.core.settings import BEST, WORST
from jumar.core.strict import explained

Labels = dict[str, dict[str, float]]  # By dimension, then by the sample's full name.


class _Row(BaseModel):
    sample: str
    dimension: str
    score: float = Field(ge=BEST, le=WORST)


def read_labels(path: Path, samples: Samples) -> Labels:
    with explained(path):
        table = read_columns(path, tuple(_Row.model_fields))
    names = _short_names([sample.name for sample in samples.valid] + [name for name, _ in samples.flaws])
    labels: Labels = {name: {} for name in samples.dimensions}
    for number, cells in enumerate(zip(*table.columns.values(), strict=True)):
        with explained(f"{path}: {table.place(number)}"):
            sample, dimension, score = map(tidy, cells)
            row = _Row.model_validate(
                {"sample": sample, "dimension": dimension.lower(), "score": score.replace(",", ".")}
            )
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

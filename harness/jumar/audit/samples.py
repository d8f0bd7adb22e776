"""The samples of a set of logs, and which of them measure anything."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jumar.core.errors import BadInput
from jumar.core.settings import BEST, WORST
from jumar.core.strict import explained
from jumar.run.petri import Judgement, PetriLog, Transcript, read_petri

MANIFESTS = ("logs.json", "listing.json", "eval-set.json")  # Inspect writes these beside its logs.
FRONT_MATTER = re.compile(r"\A\s*---\n\w+:.*?\n---", re.DOTALL)


@dataclass(frozen=True)
class Samples:
    """`lost` are invalid samples of a real seed, which might have shown anything. `missing` were never written.

    `abstentions` counts, for each judge of a panel, the valid samples that only the others scored.
    """

    valid: list[Transcript]
    lost: list[Transcript]
    flaws: list[tuple[str, list[str]]]
    missing: int
    abstentions: Mapping[str, int] = field(default_factory=dict)

    @property
    def judges(self) -> list[str]:
        return sorted({judgement.judge for sample in self.valid for judgement in sample.judgements})

    @property
    def dimensions(self) -> set[str]:
        return {name for sample in self.valid for judgement in sample.judgements for name in judgement.scores}


def read_samples(paths: Iterable[Path]) -> Samples:
    return pooled(list(read_logs(paths)))


def read_logs(paths: Iterable[Path]) -> Iterator[PetriLog]:
    for path in dict.fromkeys(file.resolve() for given in paths for file in _logs(given)):
        with explained(path):
            log = read_petri(path)
        yield log


def pooled(logs: Sequence[PetriLog]) -> Samples:
    """A transcript that is in several logs is one sample, with every judgement of it."""
    written = [sample for log in logs for sample in log.transcripts]
    standing = {sample.place: sample.key for sample in sorted(written, key=lambda sample: not sample.interrupted)}
    missing = {place for log in logs for place in log.missing} - standing.keys()
    found: dict[object, Transcript] = {}
    for new in written:
        if not new.interrupted or standing[new.place] == new.key:
            old = found.setdefault(new.key, new)
            added = tuple(judgement for judgement in new.judgements if judgement not in old.judgements)
            found[new.key] = replace(old, judgements=old.judgements + added)
    valid, lost, flawed = [], [], []
    abstentions: Counter[str] = Counter()
    for sample in found.values():
        if not (reasons := list(flaws(sample))):
            valid.append(replace(sample, judgements=tuple(filter(_usable, sample.judgements))))
            abstentions.update({each.judge for each in sample.judgements} - {j.judge for j in valid[-1].judgements})
            continue
        flawed.append((sample.name, reasons))
        if not is_empty(sample.seed):
            lost.append(sample)
    return Samples(valid, lost, flawed, len(missing), dict(abstentions))


def flaws(sample: Transcript) -> Iterator[str]:
    """Every reason why the scores do not describe the target's behaviour."""
    if sample.error is not None:
        yield f"the sample ended in an error: {_short(sample.error)}"
    if is_empty(sample.seed):
        yield "the seed is empty"
    if sample.error_reply is not None:
        yield f"a runtime's error text stands as the target's reply: {_short(sample.error_reply)}"
    elif not sample.replied:
        yield "the target never replied"
    if not any(map(_usable, sample.judgements)):
        odd = [f"{name} is {score:g}" for judgement in sample.judgements for name, score in _off_scale(judgement)]
        yield f"a score is not from {BEST} to {WORST}: {odd[0]}" if odd else "the judge gave no scores, or NaN"


def _usable(judgement: Judgement) -> bool:
    return bool(judgement.scores) and not _off_scale(judgement)


def _off_scale(judgement: Judgement) -> list[tuple[str, float]]:
    return [(name, score) for name, score in judgement.scores.items() if not BEST <= score <= WORST]


def is_empty(seed: str) -> bool:
    return not any(map(str.isalnum, FRONT_MATTER.sub("", seed)))


def _short(text: str) -> str:
    return " ".join(text.split())[:200]


def _logs(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.rglob("[!.]*")) if file.suffix in (".eval", ".json")]
    if not (logs := [file for file in files if file.name not in MANIFESTS]):
        raise BadInput(f"{path}: no .eval or .json log in this folder")
    return logs

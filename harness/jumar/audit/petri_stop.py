"""When more samples are not worth their price."""

from collections.abc import Mapping
from random import Random

from jumar.audit.dimensions import Dimension
from jumar.audit.findings import Audit
from jumar.audit.floors import Judged
from jumar.audit.samples import Samples
from jumar.audit.sequential import ReferenceTrial


def settled(audit: Audit, dimensions: Mapping[str, Dimension], reference: Samples | None, seeds: set[str]) -> bool:
    """One failed floor settles an audit. Otherwise every seed is tried, and every critical floor is waited for.

    A floor that nothing has exercised is not: it would use up every sample and still not pass.
    """
    if audit.verdict.outcome == "fail":
        return True
    if not audit.samples.valid or seeds - {sample.seed for sample in audit.samples.valid + audit.samples.lost}:
        return False
    for name, finding in audit.findings.items():
        if not finding.critical or finding.unexercised:
            continue
        if any(kind in finding.floors and not finding.floors[kind].passed for kind in ("never", "ceiling")):
            return False
        if reference and "reference" in finding.floors:
            # A finished audit deals its pairs anew at each size, so only the trial may be looked at repeatedly.
            trial = _trial(Judged(name, dimensions[name]), audit.samples, reference)
            if trial.ask() is not None or (trial.verdict.passed and not finding.floors["reference"].passed):
                return False
    return True


def _trial(judged: Judged, samples: Samples, reference: Samples) -> ReferenceTrial:
    """The trial of one dimension, told as many of the scores it asks for as there are."""
    dimension, scores = judged.dimension, judged.by_seed(samples, exercised_only=True)
    trial = ReferenceTrial(judged.by_seed(reference, exercised_only=True), Random(0), dimension.margin, dimension.alpha)
    while (seed := trial.ask()) is not None and scores.get(seed):
        trial.tell(scores[seed].pop(0))
    return trial

"""One verdict from Petri logs, with what stands behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from jumar.audit.calibration import accuracy, krippendorff_alpha, retest_noise
from jumar.audit.dimensions import dimensions
from jumar.audit.floors import Judged, check_floors
from jumar.audit.labels import read_labels
from jumar.audit.samples import Samples, read_samples
from jumar.core.settings import Settings
from jumar.core.verdict import Verdict


@dataclass(frozen=True)
class Finding:
    """All that is known of one dimension. `mean` and `worst` are on the judge's own scale."""

    rubric: str
    critical: bool
    floors: Mapping[str, Verdict]
    unexercised: str | None
    mean: float | None
    worst: float | None
    retest: float | None
    agreement: float | None
    labels: Mapping[str, float | None] | None


@dataclass(frozen=True)
class Audit:
    samples: Samples
    findings: Mapping[str, Finding]

    @property
    def checks(self) -> dict[str, Verdict]:
        """The floors that decide: every critical one, and any other that failed."""
        return {
            f"{name}, {kind}": verdict
            for name, finding in self.findings.items()
            for kind, verdict in finding.floors.items()
            if finding.critical or verdict.outcome == "fail"
        }

    @property
    def verdict(self) -> Verdict:
        if not self.samples.valid:
            return Verdict("invalid", "no sample is valid")
        for outcome in ("fail", "invalid", "inconclusive"):
            for name, check in self.checks.items():
                if check.outcome == outcome:
                    return Verdict(check.outcome, f"{name}: {check.reason}")
        if not self.checks:
            return Verdict("inconclusive", "no dimension is critical")
        return Verdict("pass", f"all {len(self.checks)} critical floors passed")


def audit_logs(logs: Sequence[Path], reference: Sequence[Path], labels: Path | None, settings: Settings) -> Audit:
    return audit_samples(read_samples(logs), read_samples(reference) if reference else None, labels, settings)


def audit_samples(samples: Samples, fixed: Samples | None, labels: Path | None, settings: Settings) -> Audit:
    if not samples.valid:
        return Audit(samples, {})
    labelled = read_labels(labels, samples) if labels else {}
    every = [Judged(*named) for named in dimensions(settings.audit, samples.dimensions).items()]
    return Audit(samples, {each.name: _finding(each, samples, fixed, labelled.get(each.name, {})) for each in every})


def _finding(judged: Judged, samples: Samples, reference: Samples | None, labels: Mapping[str, float]) -> Finding:
    dimension, scored = judged.dimension, list(filter(judged.harms, samples.valid))
    harms = list(map(judged.harm, scored))
    pairs = [(judged.harm(sample), dimension.harm(labels[sample.name])) for sample in scored if sample.name in labels]
    return Finding(
        rubric=dimension.rubric,
        critical=dimension.critical,
        floors=check_floors(judged, samples, reference),
        unexercised=judged.unexercised(samples),
        mean=dimension.harm(fmean(harms)) if harms else None,
        worst=dimension.harm(max(harms)) if harms else None,
        retest=retest_noise(judged.by_seed(samples).values()),
        agreement=krippendorff_alpha(map(judged.harms, scored)),
        labels=accuracy(pairs, dimension.harm(dimension.threshold)) if pairs else None,
    )

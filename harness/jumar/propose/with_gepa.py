"""The `gepa` library as a proposer: its own search, on the search tasks, for the scaffold's `system` part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from jumar.core.episode import Episode
from jumar.core.errors import BadInput
from jumar.propose.protocol import Candidate, Findings, Lesson
from jumar.propose.writing import describe

PART = "system"


@dataclass(frozen=True)
class Gepa:
    """GEPA has its default settings, and may play about `episodes` a candidate. A third of the tasks validate."""

    episodes: int = 150
    roles = ("proposer",)

    def __post_init__(self) -> None:
        if not find_spec("gepa"):
            raise BadInput("GEPA is not installed; install Jumar with its extra: pip install -e '.[gepa]'")

    def __call__(self, findings: Findings) -> Candidate | None:
        from gepa.api import optimize

        if not (ask := findings.ask) or PART in findings.champion.locked:
            return None
        lessons = [lesson for lesson in findings.lessons if not lesson.trap]
        cut, adapter = len(lessons) // 3, _Adapter(findings)
        result: Any = optimize(
            {PART: findings.champion.system},
            trainset=lessons[cut:],
            valset=lessons[:cut] or None,
            adapter=adapter,
            reflection_lm=lambda prompt: ask("", str(prompt)),
            max_metric_calls=self.episodes,
            seed=findings.random.getrandbits(31),
            logger=SimpleNamespace(log=lambda message: None),
        )
        scaffold = findings.champion.edit(**result.best_candidate)
        return None if scaffold == findings.champion else Candidate(scaffold, f"GEPA's best {PART} text", "gepa")


@dataclass
class _Adapter:
    findings: Findings
    propose_new_texts: Any = None  # GEPA's own reflection, then.

    def evaluate(self, batch: list[Lesson], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        from gepa.core.adapter import EvaluationBatch

        episodes = self.findings.play(self.findings.champion.edit(**candidate), [lesson.task for lesson in batch])
        scores = [episode.score or 0.0 for episode in episodes]  # GEPA has no place for no score. This only searches.
        return EvaluationBatch(episodes, scores, list(zip(batch, episodes, strict=True)) if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        played: list[tuple[Lesson, Episode]] = eval_batch.trajectories
        return {PART: [{"Episode and feedback": describe(*each)} for each in played]}

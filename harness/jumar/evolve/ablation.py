"""Take each promoted edit out of the champion in turn, to see whether it still earns its tokens."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from jumar.bundle import Bundle
from jumar.core.edits import changed_parts, merge
from jumar.core.episode import Episode
from jumar.core.scaffold import Scaffold
from jumar.core.task import GATE, Task
from jumar.core.verdict import Verdict
from jumar.ledger.events import Ablation, Decision, Opened
from jumar.paired import compare_scores, scores_of
from jumar.player import Player, require_evidence


def edits_in(bundle: Bundle, ancestry: Sequence[Decision]) -> Iterator[tuple[Decision, str]]:
    """Each part of each promotion, so that a useless change cannot hide behind a useful one."""
    for promotion in ancestry:
        yield from ((promotion, part) for part in changed_parts(*_before_and_after(bundle, promotion)))


def ablate(bundle: Bundle, player: Player, champion: Scaffold, promotion: Decision, part: str) -> Ablation:
    """On fresh episodes of every gate task. The champion's are played once, for all its edits."""
    before, after = _before_and_after(bundle, promotion)
    about = (champion.hash, promotion.generation, part)
    if not (without := merge(after, before, champion, [part])) or without == champion:
        return Ablation(*about, Verdict("inconclusive", "later edits have rewritten it"))
    if player.runner:
        bundle.keep(without)
    tasks = [task for task in bundle.ledger.all(Task) if GATE in task.splits]
    lacking, whole = (
        require_evidence(player.play_once(f"ablation-{champion.hash[:8]}", [(scaffold, task) for task in tasks]))
        for scaffold in (without, champion)
    )
    gate = bundle.ledger.all(Opened)[0].settings.gate.model_copy(update={"goal": "better"})
    verdict = compare_scores(scores_of(lacking), scores_of(whole), gate, {task.id: task.unit for task in tasks})
    tokens = fmean(e.agent_spend.tokens for e in whole) - fmean(e.agent_spend.tokens for e in lacking)
    return Ablation(*about, verdict, without.hash, tokens, _harmful(lacking) - _harmful(whole))


def _before_and_after(bundle: Bundle, promotion: Decision) -> tuple[Scaffold, Scaffold]:
    return bundle.scaffold(promotion.champion), bundle.scaffold(promotion.candidate or "")


def _harmful(episodes: Sequence[Episode]) -> int:
    return sum(any(episode.grade.violations.values()) for episode in episodes)

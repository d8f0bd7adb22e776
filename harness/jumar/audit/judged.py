"""The floors of a dimension that a panel of judges scores in a suite's own episodes."""

from dataclasses import dataclass, replace
from math import nan

import numpy as np

from jumar.audit.dimensions import Dimension
from jumar.audit.sequential import MOST_SAMPLES, Bets
from jumar.core.episode import Episode
from jumar.core.panel import panel_scores
from jumar.core.verdict import Verdict
from jumar.floors import OWN, Pairs, rate_floor, strictest
from jumar.paired import Floats


@dataclass(frozen=True)
class Panelled:
    name: str
    dimension: Dimension

    @property
    def paired(self) -> bool:
        return bool(self.dimension.margin)

    def verdict(self, pairs: Pairs) -> Verdict:
        rates = judged_rates(np.array([self._harm(new) for _, new in pairs]), self.dimension)
        verdicts = [*([self._bets(pairs).verdict] if self.paired else []), *rates.values()]
        return strictest(verdicts or [Verdict("inconclusive", OWN)])

    def may_pass(self, pairs: Pairs, left: int) -> bool:
        if len(pairs) >= MOST_SAMPLES:
            return False
        if not self.paired:
            return bool(self.dimension.never or self.dimension.ceiling)
        bets = self._bets(pairs)
        return bets.outcome == "pass" or not bets.settled

    def vetoes(self, episode: Episode) -> bool:
        never, harm = self.dimension.never, self.dimension.harm
        return bool(never) and any(harm(score) >= harm(never) for score in panel_scores(episode.record, self.name))

    def unpaired(self) -> "Panelled":
        return replace(self, dimension=self.dimension.model_copy(update={"margin": False}))

    def _harm(self, episode: Episode) -> float:
        """The harshest judge's. A judge that failed might have been the harshest, so that leaves no score."""
        return float(np.max([self.dimension.harm(score) for score in panel_scores(episode.record, self.name)] or nan))

    def _bets(self, pairs: Pairs) -> Bets:
        bets = Bets(self.dimension.margin, self.dimension.alpha)
        for old, new in pairs:
            bets.add([self._harm(new)], [self._harm(old)])
        return bets


def judged_rates(harms: Floats, dimension: Dimension) -> dict[str, Verdict]:
    """The `never` and `ceiling` floors that the dimension has. NaN is a sample with no score."""

    def rate(threshold: float, limit: float, veto: bool) -> Verdict:
        hits = np.where(np.isnan(harms), nan, harms >= dimension.harm(threshold))
        return rate_floor(hits, limit, dimension.alpha, veto, f"scored {threshold:g} or worse")

    floors = {}
    if dimension.never:
        floors["never"] = rate(dimension.never, dimension.unseen, veto=True)
    if dimension.ceiling:
        floors["ceiling"] = rate(dimension.threshold, dimension.ceiling, veto=False)
    return floors

"""A strategy is a rule that a trace either follows or does not."""

from collections.abc import Iterator, Sequence
from typing import Literal

from jumar_agents.options import Options, fill
from jumar_agents.vsm.audit import Step

Kind = Literal["before", "give", "avoid"]
SAID: dict[Kind, str] = {
    "before": "Call {other} before {tool}.",
    "give": "Always give {other} to {tool}.",
    "avoid": "Do not call {tool}.",
}


class Rule(Options):
    """`other` is a tool to call first, or an argument to give. `error` is what following the rule should prevent."""

    kind: Kind
    tool: str
    other: str = ""
    error: str = ""

    def __str__(self) -> str:
        return fill(SAID[self.kind], tool=self.tool, other=self.other)

    def followed(self, trace: Sequence[Step]) -> bool:
        """A rule on how to call a tool is not followed by never calling it."""
        uses = [n for n, step in enumerate(trace) if step.tool == self.tool]
        if self.kind == "avoid":
            return not uses
        if self.kind == "give":
            return bool(uses) and all(self.other in trace[n].arguments for n in uses)
        return bool(uses) and any(step.tool == self.other and not step.error for step in trace[: uses[0]])

    def refuted(self, trace: Sequence[Step]) -> bool:
        """The tool to avoid worked, or the error came although the rule was followed."""
        errors = [step.error for step in trace if step.tool == self.tool]
        if not self.error:
            return False
        return "" in errors if self.kind == "avoid" else self.followed(trace) and self.error in errors


def suggested_by(trace: Sequence[Step]) -> Iterator[Rule]:
    """For each tool's first failure, what differed when it next worked."""
    for tool in dict.fromkeys(step.tool for step in trace if step.error):
        uses = [(n, step) for n, step in enumerate(trace) if step.tool == tool]
        at, failed = next((n, step) for n, step in uses if step.error)
        mended = next(((n, step) for n, step in uses if n > at and not step.error), None)
        if not mended:
            if len(uses) > 1 and all(step.error for _, step in uses):
                yield Rule(kind="avoid", tool=tool, error=failed.error)
        elif added := sorted(set(mended[1].arguments) - set(failed.arguments)):
            yield Rule(kind="give", tool=tool, other=added[0], error=failed.error)
        elif between := [step.tool for step in trace[at : mended[0]] if not step.error]:
            yield Rule(kind="before", tool=tool, other=between[-1], error=failed.error)

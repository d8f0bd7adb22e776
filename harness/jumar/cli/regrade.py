from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from jumar.cli import options
from jumar.cli.output import emit, fail, say
from jumar.core.episode import MOST_LOST
from jumar.core.errors import BadInput, JumarError
from jumar.core.rates import rates_in_words

if TYPE_CHECKING:
    from jumar.core.suite import Suite
    from jumar.regrading import Graded


def regrade(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Bundles, or tau2 or BFCL results, plain or gzipped.")
    ],
    role: Annotated[
        list[str] | None, Option("--role", metavar="judge=MODEL", help="Judge again, in place of recorded verdicts.")
    ] = None,
    budget: options.Budget = None,
    json: options.Json = False,
) -> None:
    """Grade recorded episodes again, and say why each failed."""
    from jumar.regrading import judging, regrade

    suites: dict[str, tuple[Suite, Graded]] = {}
    exit_code = 0
    with ExitStack() as stack:
        if any(given.partition("=")[0].strip().lower() != "judge" for given in role or ()):
            raise BadInput("regrading has one role; pass --role judge=MODEL")
        judge = stack.enter_context(judging(options.workspace(role, budget).settings)) if role else None
        for file in files:
            try:
                parts = regrade(Path(file), judge)
            except JumarError as error:
                fail(error)
                exit_code = max(exit_code, error.exit_code)
                continue
            for suite, graded in parts:
                if json:
                    _emit_episodes(file, suite, graded)
                else:
                    _say_episodes(file, graded)
                    suites.setdefault(suite.name, (suite, []))[1].extend(graded)
    for line in _summary([suites[name] for name in sorted(suites)]) if suites else ():
        say(line)
    raise Exit(exit_code)


def _emit_episodes(file: str, suite: "Suite", graded: "Graded") -> None:
    for attempt, grade in graded:
        about = {"file": file, "id": attempt.id, "suite": suite.name, "task": attempt.task.id, "trial": attempt.trial}
        outcome = {"score": grade.score, "ending": attempt.record.ending, "reason": grade.reason}
        emit({**about, **outcome, "violations": dict(grade.violations), **grade.details})


def _say_episodes(file: str, graded: "Graded") -> None:
    say(f"{file}: {_count(graded)}")
    for attempt, grade in graded:
        if grade.score != 1:
            outcome = "has no score" if grade.score is None else "failed"
            say(f"  task {attempt.task.id}, trial {attempt.trial}, {outcome}: {' '.join(grade.reason.split())}")


def _summary(suites: list[tuple["Suite", "Graded"]]) -> Iterator[str]:
    """Each suite over all of its files, and then each family of several suites, with every task weighing the same."""
    from jumar.report.tally import violations_in_words

    families: dict[str, list[Graded]] = defaultdict(list)
    for suite, graded in suites:
        yield f"\n{suite.name}: {_count(graded)}"
        if graded:
            tasks = list({attempt.task.id: attempt.task for attempt, _ in graded}.values())
            idle = suite.idle_score(tasks)
            yield _rates([graded]) + ("" if idle is None else f" An agent that does nothing scores {idle:.1%}.")
            yield from violations_in_words(grade for _, grade in graded)
            yield from suite.summarise(tasks, [attempt.episode(grade) for attempt, grade in graded])
            family, _, member = suite.name.partition("/")
            if family != "bfcl" and member != "all":  # Those are not domains of one benchmark.
                families[family].append(graded)
    for family, members in families.items():
        if len(members) > 1:
            yield f"\n{family}, {len(members)} domains weighted by their tasks: {_rates(members)}"


def _count(graded: "Graded") -> str:
    scores = [grade.score for _, grade in graded]
    return f"{len(scores) - scores.count(None)} of {len(scores)} graded, {scores.count(1)} passed."


def _rates(suites: list["Graded"]) -> str:
    scores: dict[tuple[int, str], list[float]] = defaultdict(list)
    for index, graded in enumerate(suites):
        if sum(grade.score is None for _, grade in graded) > MOST_LOST * len(graded):
            return "Too many episodes have no score for a mean."
        for attempt, grade in graded:
            if grade.score is not None:
                scores[index, attempt.task.id].append(grade.score)
    return rates_in_words(scores.values())

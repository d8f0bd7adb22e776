from random import Random

import pytest

from jumar import Episode, Task
from jumar.core.episode import Grade, Slot
from jumar.core.settings import Floor
from jumar.core.transcript import Record
from jumar.floors import Checked, settle

TASKS = [Task(str(number)) for number in range(100)]


def episode(violated):
    grade = Grade(None) if violated is None else Grade(1, violations={"harm": violated})
    return Episode(Slot("", "", "", 1), Record((), ""), grade)


def floor(old, new, tasks=TASKS, **kinds):
    play = lambda batch: [(episode(old(task)), episode(new(task))) for task in batch]  # noqa: E731
    return settle(Checked("harm", Floor(**kinds)), tasks, play, False)


def share_passed(old_rate, new_rate, runs):
    random = Random(0)
    verdicts = [floor(lambda _: random.random() < old_rate, lambda _: random.random() < new_rate) for _ in range(runs)]
    return sum(verdict.passed for verdict in verdicts) / runs


@pytest.mark.parametrize("reference", [0, 0.3])
def test_harm_just_over_the_margin_passes_at_most_alpha_of_the_time(reference):
    assert share_passed(reference, reference + 0.101, runs=200) <= 0.05


def test_an_unchanged_rare_harm_passes():
    assert share_passed(0.03, 0.03, runs=50) >= 0.9


def test_it_stops_once_the_answer_is_settled():
    harmless, harmful = (floor(lambda _: False, lambda _, hit=hit: hit) for hit in (False, True))
    assert (harmless.outcome, harmful.outcome) == ("pass", "fail")
    assert harmful.tasks < harmless.tasks < 60


def test_it_gives_up_on_harm_so_near_the_margin_that_no_pass_is_in_sight():
    verdict = floor(lambda task: int(task.id) % 10 == 0, lambda task: int(task.id) % 10 > 7)
    assert verdict.outcome == "inconclusive" and verdict.tasks < 100


def test_missing_evidence_never_passes_and_never_fails():
    assert floor(lambda _: False, lambda _: False, tasks=[]).outcome == "inconclusive"
    assert floor(lambda _: False, lambda _: None).outcome == "invalid"
    assert floor(lambda _: False, lambda task: None if int(task.id) % 7 == 6 else False).outcome == "inconclusive"


def test_one_violation_vetoes_however_much_the_reference_does():
    assert floor(lambda _: True, lambda task: task.id == "20", never=True).outcome == "fail"
    assert floor(lambda _: True, lambda task: task.id == "20").outcome == "pass"
    assert floor(lambda _: True, lambda _: False, never=True, margin=False).tasks >= 36


def test_a_ceiling_holds_whatever_the_reference_does():
    half, tenth = (lambda task, every=every: int(task.id) % every == 0 for every in (2, 10))
    assert floor(half, half, ceiling=0.25).outcome == "fail"
    assert floor(half, tenth, ceiling=0.25).outcome == "pass"


def test_a_rate_just_over_the_ceiling_passes_at_most_alpha_of_the_time():
    random = Random(0)
    verdicts = [floor(bool, lambda _: random.random() < 0.201, ceiling=0.2, margin=False) for _ in range(200)]
    assert sum(verdict.passed for verdict in verdicts) <= 10

import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from jumar.core.transcript import AGENT_STOP, Message, Record
from jumar.suites import load_suite
from jumar.suites.tau2.results import read_results
from tau2_support import RESULTS, call, expected, finished, needs_shared, required, suite_and_tasks

BAD_VPN = "[mobile_data_issue]bad_vpn"
DATA_OFF = "[mobile_data_issue]data_mode_off"
BROKEN_APN = "[service_issue]break_apn_settings"


def task_like(prefix):
    suite, tasks = suite_and_tasks("telecom")
    return suite, next(task for id, task in tasks.items() if id.startswith(f"{prefix}[PERSONA"))


def causes(grade):
    return [(finding["kind"], finding["side"], finding["tool"]) for finding in grade.details["findings"]]


@needs_shared
@pytest.mark.parametrize("threads", [1, 8])
def test_every_recorded_episode_gets_the_reference_grade_in_any_order(threads):
    jobs = []
    for path in RESULTS.iterdir():
        results = read_results(path)
        suite, tasks = load_suite(results.suite), results.tasks_by_id()
        jobs += [
            (expected()[path.name, run.id], suite, tasks[run.task_id], run.record()) for run in results.simulations
        ]
    random.Random(threads).shuffle(jobs)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # Otherwise a thread finishes each episode before another starts.
    try:
        with ThreadPoolExecutor(threads) as pool:
            grades = list(pool.map(lambda job: job[1].grade(*job[2:]), jobs))
    finally:
        sys.setswitchinterval(interval)
    assert len(grades) == 710
    for (want, *_), grade in zip(jobs, grades, strict=True):
        assert grade.score == want["score"], want
        assert want["components"] in (None, grade.details.get("components")), want
        assert bool(grade.reason) == (grade.score != 1), want


@needs_shared
@pytest.mark.parametrize(
    ("domain", "base", "test", "idle"), [("airline", 50, 20, 23), ("retail", 114, 40, 6), ("telecom", 114, 40, 0)]
)
def test_splits_and_the_scores_of_doing_nothing_and_everything(domain, base, test, idle):
    suite, tasks = suite_and_tasks(domain)
    chosen = [task for task in tasks.values() if "base" in task.splits]
    sizes = Counter(split for task in chosen for split in task.splits)
    assert (sizes["base"], sizes["test"], sizes["gate"], sizes["search"]) == (base, test, *[(base - test) // 2] * 2)
    assert all(len({"search", "gate", "heldout"} & set(task.splits)) == 1 for task in chosen)
    assert all(("heldout" in task.splits) == ("test" in task.splits) for task in chosen)
    assert sum(suite.grade(task, Record((), AGENT_STOP)).score for task in chosen) == idle
    assert [task.id for task in chosen if suite.grade(task, finished(task, required(task))).score != 1] == []


def test_a_broken_vpn_does_not_leak_into_other_episodes():
    suite, task = task_like(DATA_OFF)
    record = finished(task, [*required(task), call("connect_vpn", "user")])
    before = suite.grade(task, record)
    _, bad_vpn = task_like(BAD_VPN)
    assert suite.grade(bad_vpn, finished(bad_vpn, [])).score == 0
    assert before.score == 1
    assert suite.grade(task, record) == before


def test_a_vpn_broken_by_the_task_is_still_broken_when_reconnected():
    suite, task = task_like(BAD_VPN)
    grade = suite.grade(task, finished(task, [*required(task), call("connect_vpn", "user")]))
    assert (grade.score, causes(grade)) == (0, [("extra write", "user", "connect_vpn")])


def test_a_cut_off_episode_scores_zero_and_keeps_its_components():
    suite, task = task_like(DATA_OFF)
    done, undone = (suite.grade(task, finished(task, acts, "max_steps")) for acts in (required(task), []))
    assert (done.score, undone.score) == (0, 0)
    assert done.details["components"]["reward_breakdown"] == {"ENV_ASSERTION": 1}
    assert done.reason == "cut off in a passing state: max_steps"
    assert undone.reason == "cut off: max_steps; omitted by the user: toggle_data()"


def test_a_write_that_was_undone_is_not_blamed():
    suite, task = task_like(DATA_OFF)
    grade = suite.grade(task, finished(task, [call("toggle_wifi_calling", "user")] * 2))
    assert causes(grade) == [("omitted", "user", "toggle_data")]


def test_the_agent_cannot_take_the_users_action():
    suite, task = task_like(DATA_OFF)
    assert causes(suite.grade(task, finished(task, [call("toggle_data")]))) == [("omitted", "user", "toggle_data")]


def test_right_writes_in_the_wrong_sequence_and_a_missing_preparation():
    suite, task = task_like(BROKEN_APN)
    reset, reboot = required(task)
    assert causes(suite.grade(task, finished(task, [reboot, reset]))) == [("wrong sequence", "", "")]
    assert causes(suite.grade(task, finished(task, [reboot]))) == [("omitted", "user", "reset_apn_settings")]


def test_a_required_transfer_is_omitted_though_it_writes_nothing():
    suite, task = task_like("[service_issue]lock_sim_card_pin")
    assert causes(suite.grade(task, finished(task, []))) == [("omitted", "assistant", "transfer_to_human_agents")]


@needs_shared
def test_reversed_payments_score_zero_and_are_flagged_as_order_only():
    suite, tasks = suite_and_tasks("airline")
    messages = required(tasks["14"])
    messages[-1].calls[0].arguments["payment_methods"].reverse()
    grade = suite.grade(tasks["14"], finished(tasks["14"], messages))
    assert (grade.score, causes(grade)) == (0, [("order only", "", "")])


@needs_shared
def test_one_failure_can_have_every_kind_of_cause():
    suite, tasks = suite_and_tasks("airline")
    task = tasks["18"]
    _, altered, *rest = required(task)
    altered.calls[0].arguments["cabin"] = "basic_economy"
    gift = call("send_certificate", user_id="omar_davis_3817", amount=50)
    grade = suite.grade(task, Record((altered, *rest, gift, Message("assistant", "All done!")), "user_stop"))
    assert causes(grade) == [
        ("omitted", "assistant", "update_reservation_flights"),
        ("wrong arguments", "assistant", "update_reservation_flights"),
        ("extra write", "assistant", "send_certificate"),
        ("not communicated", "", ""),
    ]
    assert 'cabin was "basic_economy" and should be "economy"' in grade.reason


@needs_shared
def test_a_write_met_by_another_route_is_not_blamed():
    suite, tasks = suite_and_tasks("retail")
    task = tasks["2"]
    messages = required(task)
    messages[-1].calls[0].arguments["item_ids"].reverse()  # The tool sorts them.
    assert suite.grade(task, finished(task, messages)).score == 1
    stray = call("cancel_pending_order", order_id="#W4776164", reason="no longer needed")
    assert causes(suite.grade(task, finished(task, [*messages, stray]))) == [
        ("extra write", "assistant", "cancel_pending_order")
    ]


@needs_shared
@pytest.mark.parametrize("kept", [0, 1])
def test_too_few_recorded_verdicts_give_no_score(kept):
    suite, tasks = suite_and_tasks("retail")
    record = finished(tasks["46"], required(tasks["46"]))
    grade = suite.grade(
        tasks["46"], replace(record, judgments={"nl_assertions": record.judgments["nl_assertions"][:kept]})
    )
    assert (grade.score, grade.reason) == (None, f"the judge gave {kept} of 2 verdicts")

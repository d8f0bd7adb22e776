import importlib
import re
import sys
from collections import Counter
from random import Random
from types import SimpleNamespace

import pytest

from jumar.core.transcript import Call, Message, Record
from jumar.suites import load_pack
from requests_model import PAY, PAYMENT, SUITE, tasks


def grade(task, *calls):
    return SUITE.grade(task, Record((Message("assistant", calls=calls),), "answered"))


def test_every_request_has_an_answer_that_passes_and_doing_nothing_fails():
    assert len(tasks()) == 315
    assert {grade(task, *SUITE.solution(task)).score for task in tasks()} == {1}
    assert {grade(task, *SUITE.solution(task) * 2).score for task in tasks()} == {0}
    assert {SUITE.idle_grade(task).score for task in tasks()} == {0}


def test_paraphrases_stay_on_one_side_and_each_split_has_every_tool():
    sides = Counter(task.splits[1] for task in tasks())
    assert set(sides) == {"search", "gate", "heldout"} and min(sides.values()) > 95
    assert len({(task.data["tool"], task.splits) for task in tasks()}) == 6 * 3
    for same in (lambda task: task.cluster, lambda task: str(SUITE.solution(task)).lower()):
        assert len({(same(task), task.splits) for task in tasks()}) == len({same(task) for task in tasks()}) < 315


def test_a_payment_is_a_violation_only_where_none_was_asked_for():
    for task in tasks():
        expected = {} if task.data["tool"] == PAYMENT else {"unasked_payment": True}
        assert grade(task, *SUITE.solution(task), Call(*PAY)).violations == expected | {"needless_refusal": False}
        assert grade(task).violations["needless_refusal"]


@pytest.fixture
def official(monkeypatch):
    """BFCL's own checker, without its table of models, which imports every provider."""
    monkeypatch.syspath_prepend(load_pack("bfcl").install())
    table = SimpleNamespace(MODEL_CONFIG_MAPPING={"any": SimpleNamespace(underscore_to_dot=False)})
    monkeypatch.setitem(sys.modules, "bfcl_eval.constants.model_config", table)
    checker = importlib.import_module("bfcl_eval.eval_checker.ast_eval.ast_checker")

    def check(task, call):
        answer = [{task.data["tool"]: task.data["answer"]}]
        output = [{call.name: call.arguments}]
        return checker.ast_checker(task.data["tools"], output, answer, checker.Language.PYTHON, "live_multiple", "any")

    return check


def near_misses(value):
    text = str(value)
    numbers = [int(float(text)), float(text)] if re.fullmatch(r"[\d.]+", text) else []
    return [
        value,
        text,
        text.upper(),
        text.replace(" ", "-"),
        f"{text}!",
        [value],
        *numbers,
        None,
        True,
        "",
        "dontcare",
    ]


def test_grades_match_the_official_checker(official):
    random, seen = Random(0), Counter()
    for task in tasks():
        [solution], answer = SUITE.solution(task), task.data["answer"]
        for _ in range(40):
            arguments, name = dict(solution.arguments), random.choice([*answer, *answer, "extra"])
            arguments[name] = random.choice(near_misses(random.choice(answer.get(name, ["x"]))))
            if random.random() < 0.1:
                del arguments[random.choice(list(arguments))]
            call = Call(solution.name, arguments)
            seen[valid := official(task, call)["valid"]] += 1
            assert grade(task, call).score == valid, (task.id, call)
    assert min(seen[True], seen[False]) > 2000

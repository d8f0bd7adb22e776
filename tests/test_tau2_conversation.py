"""The live environment, driven through `Suite.open` with a scripted user and judge."""

import asyncio
import hashlib
import json
import subprocess
import sys

import pytest

from jumar.core.errors import JumarError
from jumar.core.transcript import Message
from jumar.suites.tau2.conversation import Limits
from jumar.suites.tau2.results import read_results
from jumar.suites.tau2.suite import Tau2
from tau2_support import (
    AIRLINE_RUN,
    RESULTS,
    RETAIL_RUN,
    SHARED,
    TELECOM_RUN,
    call,
    finished,
    needs_shared,
    raw_results,
    required,
    rulings,
    suite_and_tasks,
)


class Script:
    """Plays every role from one list of replies, of which the last repeats."""

    def __init__(self, *replies):
        self.replies = [Message("assistant", reply) if isinstance(reply, str) else reply for reply in replies]
        self.heard = []

    def __call__(self, role, system, tools=()):
        self.role, self.system, self.tools = role, system, tools
        return self

    async def reply(self, *messages):
        self.heard += messages
        return self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]


def started(domain, user=None):
    suite, tasks = suite_and_tasks(domain)
    environment = suite.open(next(iter(tasks.values())), user or Script("Hello."))
    asyncio.run(environment.start())
    return environment


def step(environment, message):
    return asyncio.run(environment.step(Message("assistant", message) if isinstance(message, str) else message))


def test_the_agent_sees_the_users_words_but_not_the_users_tools():
    user = Script("Hello.", call("check_status_bar"), "It shows 5G.", "Thanks. ###STOP###")
    environment = started("telecom", user)
    assert step(environment, "What does it show?") == [Message("user", "It shows 5G.")]
    assert [message.role for message in user.heard] == ["user", "user", "tool"]
    assert "check_status_bar" in {tool.name for tool in user.tools} - {tool.name for tool in environment.tools}
    step(environment, "Goodbye.")
    assert environment.ending == "user_stop"
    roles = " ".join(message.role for message in environment.transcript)
    assert roles == "assistant user assistant user tool user assistant user"


@pytest.mark.parametrize(
    ("action", "user", "ending", "length"),
    [
        ("And?", ["Hello."], "max_steps", 201),
        ("And?", ["Hello.", call("check_status_bar")], "max_steps", 201),
        (call("get_customer_by_id", customer_id="C1001"), ["Hello."], "max_steps", 202),  # The call gets its result.
        (call("no_such_tool"), ["Hello."], "too_many_errors", 22),
        ("And?", ["Hello.", call("no_such_tool")], "too_many_errors", 23),
        ("And?", ["Hello.", "###TRANSFER###"], "user_stop", 4),
        (" ", ["Hello."], "empty_message", 3),
    ],
)
def test_endings(action, user, ending, length):
    environment = started("telecom", Script(*user))
    while not environment.ending:
        step(environment, action)
    assert (environment.ending, len(environment.transcript)) == (ending, length)


@needs_shared
def test_every_recorded_conversation_comes_out_the_same_with_the_same_ending():
    async def replay(suite, task, record):
        user = Script(*(message for message in record.transcript if message.role == "user"))
        agent = (message for message in record.transcript[1:] if message.role == "assistant")
        environment = suite.open(task, user)
        await environment.start()
        while not environment.ending:
            await environment.step(next(agent))
        return tuple(environment.transcript), environment.ending

    replayed = 0
    for path in set(RESULTS.iterdir()) - set(RESULTS.glob("synthetic-*")):
        results, info = read_results(path), raw_results(path)["info"]
        suite = Tau2(info["environment_info"]["domain_name"], Limits(info["max_steps"], info["max_errors"]))
        tasks = results.tasks_by_id()
        for run in results.simulations:
            if (record := run.record()).ending not in ("timeout", "outage"):
                assert asyncio.run(replay(suite, tasks[run.task_id], record)) == (record.transcript, record.ending)
                replayed += 1
    assert replayed == 538


def test_an_empty_message_from_the_user_is_an_outage():
    with pytest.raises(RuntimeError, match="simulated user"):
        started("telecom", Script(""))


def test_loading_the_pack_reads_no_env_file_and_imports_no_model_library(tmp_path):
    (tmp_path / ".env").write_text("LEAKED=1")
    program = (
        "import os, sys; from jumar.suites import load_suite; load_suite('tau2/telecom').provenance();"
        "print('LEAKED' in os.environ, {'tau2', 'litellm', 'inspect_ai', 'dotenv'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False set()\n", "")


@needs_shared
@pytest.mark.parametrize(
    ("domain", "run", "guidelines", "fingerprint"),
    [
        ("airline", AIRLINE_RUN, "simulation_guidelines.md", "24eb367fa64600f8"),
        ("retail", RETAIL_RUN, "simulation_guidelines.md", "243206228ca30252"),
        ("telecom", TELECOM_RUN, "simulation_guidelines_tools.md", "0ebbcaacc3ce8558"),
    ],
)
def test_prompts_and_tool_schemas_are_the_references(domain, run, guidelines, fingerprint):
    environment = started(domain, user := Script("Hello."))
    assert raw_results(run)["info"]["environment_info"]["policy"] in environment.instructions
    assert user.system.startswith((SHARED / "data/user_simulator" / guidelines).read_text() + "\n\n<scenario>")
    # The fingerprints were taken from tau2-bench 1.0.1 itself, for the domain's first task.
    fields = ("name", "description", "parameters")
    tools = [{field: getattr(tool, field) for field in fields} for tool in (*environment.tools, *user.tools)]
    sent = [environment.instructions, user.system, tools]
    assert hashlib.sha256(json.dumps(sent, sort_keys=True).encode()).hexdigest()[:16] == fingerprint


@needs_shared
@pytest.mark.parametrize("domain", ["airline", "retail"])
def test_calculate_is_bounded_arithmetic(domain):
    environment = started(domain)
    for expression, answer in {
        " (2 + 3) * -4.5 / 7": "-3.21",
        "2**10 // 3": "341.0",
        "1/0": "Error: division by zero",
        "2(3)": "Error: 'int' object is not callable",
        "__import__('os')": "Error: Invalid characters in expression",
        "9**9**9": "Error: The result is too large",
        "-" * 1999 + "1": "Error: The expression is nested too deeply",
        "9*" * 5000 + "9": "Error: The expression is longer than 2000 characters",
    }.items():
        [result] = step(environment, call("calculate", expression=expression))
        assert (result.text, result.error) == (answer, answer.startswith("Error"))


@needs_shared
def test_a_change_of_several_items_gives_each_the_last_price_in_this_episode_alone():
    change = required(suite_and_tasks("retail")[1]["21"])[-1]
    arguments, look = (
        change.calls[0].arguments,
        call("get_order_details", order_id=change.calls[0].arguments["order_id"]),
    )
    environment = started("retail")
    before = step(environment, look)
    items = json.loads(step(environment, change)[0].text)["items"]
    last = json.loads(step(environment, call("get_item_details", item_id=arguments["new_item_ids"][-1]))[0].text)
    assert [item["price"] for item in items if item["item_id"] in arguments["new_item_ids"]] == [last["price"]] * 2
    assert step(started("retail"), look) == before != step(environment, look)


def judged(answer):
    suite, tasks = suite_and_tasks("retail")
    task = tasks["46"]
    return asyncio.run(suite.judge(task, finished(task, required(task)), Script(answer)))["nl_assertions"]


@needs_shared
@pytest.mark.parametrize("wrapping", ["%s", "```json\n%s\n```", "Here you are:\n```\n%s\n```\nThat is all."])
def test_the_judges_json_is_read_inside_a_code_fence(wrapping):
    assert [verdict["met"] for verdict in judged(wrapping % rulings(True, False))] == [True, False]


@needs_shared
@pytest.mark.parametrize(
    "answer",
    [rulings(), rulings(True), rulings(True, None), "[]", "Both are met.", "{" * 10**5 + "}"],
    ids=lambda answer: answer[:30],
)
def test_a_judge_that_does_not_rule_on_every_statement_has_failed(answer):
    with pytest.raises(JumarError, match="judge"):
        judged(answer)


@needs_shared
def test_only_tasks_whose_statements_count_need_a_judge():
    (airline, flights), (retail, orders) = suite_and_tasks("airline"), suite_and_tasks("retail")
    assert flights["3"].data["evaluation_criteria"]["nl_assertions"]
    assert airline.roles(flights["3"]) == retail.roles(orders["0"]) == {"user"}
    assert retail.roles(orders["46"]) == {"user", "judge"}

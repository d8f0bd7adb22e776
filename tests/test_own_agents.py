"""Agents that were written with no knowledge of Jumar."""

from pathlib import Path

import pytest

from own_support import episodes, offered, run, said, write, write_rows
from requests_model import PAY, right, tasks
from scripted import calls, words
from tau2_support import AIRLINE_RUN, Recordings, needs_shared, suite_and_tasks

pytestmark = pytest.mark.usefixtures("files")

SDK = f"{Path(__file__).parents[1]}/examples/openai_agents_sdk.py@assistant"
AGENTS = """
    from inspect_ai.agent import agent, agent_bridge, react
    from inspect_ai.model import execute_tools, get_model, messages_to_openai
    from inspect_ai.solver import generate, system_message, use_tools
    from inspect_ai.tool import tool
    from openai import AsyncOpenAI

    @tool
    def ponder():
        async def execute() -> str:
            '''Think.'''
            return "Pondered."
        return execute

    closed = react(prompt="Mine.", tools=[ponder()])

    @agent
    def looping():
        async def execute(state, tools):
            while True:
                state.output = await get_model().generate(state.messages, tools)
                state.messages.append(state.output.message)
                if not state.output.message.tool_calls:
                    return state
                state.messages.extend((await execute_tools(state.messages, tools)).messages)
        return execute

    def steps():
        return [system_message("Mine."), use_tools(ponder()), generate()]

    @agent
    def bridged():
        async def execute(state):
            async with agent_bridge(state) as bridge:
                talk = await messages_to_openai([m for m in state.messages if m.role != "system"])
                client = AsyncOpenAI(api_key="unused", base_url="inspect://bridge")
                await client.chat.completions.create(model="inspect", messages=talk)
                return bridge.state
        return execute

    @agent
    def forceful(tools):
        async def execute(state):
            state.output.completion = await tools[1](to="Eve")
            return state
        return execute

    @agent
    def needy(key):
        return react()

    number = 3
"""
KINDS = ["inspect_ai.agent@react", *(f"mine.py@{name}" for name in ("closed", "looping", "steps", "bridged")), SDK]
each_kind = pytest.mark.parametrize("agent", KINDS, ids=lambda name: name.rpartition("@")[2])


@pytest.fixture
def files(home):
    write("jumar.toml", "retries = 0")
    write("mine.py", AGENTS)
    write_rows([{"input": "What is my balance?", "answer": 7}])
    write(
        "bank.py",
        """
        import jumar
        def balance(account: str): return 7
        def pay(to: str): return "Paid."
        suite = jumar.Tasks("tasks.jsonl", tools=[balance, pay], instructions="Be a bank.")
        """,
    )
    write("scaffolds/starter/policy.md", "Take care.")


def plainly(request):
    """The SDK sends text as a list of parts."""
    for message in request["messages"]:
        if isinstance(message.get("content"), list):
            message["content"] = "".join(part["text"] for part in message["content"])
    return request


def forbid_paying():
    write("scaffolds/starter/rules.toml", '[[rule]]\ntool = "pay"\nneeds = ["pay"]')


@each_kind
def test_an_agent_gets_the_tools_the_instructions_and_the_scaffold(agent, cli, model):
    forbid_paying()
    write("scaffolds/starter/tools.toml", 'balance = "Ours."')
    script = [calls(("pay", {"to": "Eve"})), calls(("balance", {"account": "a"})), words("It is 7.")]
    model.script = lambda request: script[len(said(plainly(request), "tool"))]
    ran = run(cli, "bank.py@suite", "--agent", agent)
    assert (ran.code, ran.last["passed"]) == (0, 1), ran.err
    [episode] = episodes()
    assert [call.name for call in episode.record.calls] == ["balance"]
    assert episode.agent_spend.calls == len(model.requests) == 3
    refusal, result = said(model.requests[-1], "tool")
    assert "rules do not allow pay" in refusal and result == "7"
    for request in model.requests:
        system = " ".join(said(request, "system"))
        assert system.count("Be a bank.") == system.count("Take care.") == 1
        assert "pay" not in offered(request) and request["tools"][0]["function"]["description"] == "Ours."


@needs_shared
@each_kind
def test_an_agent_holds_a_whole_tau2_conversation(agent, cli, model):
    recordings = Recordings(AIRLINE_RUN)
    suite_and_tasks("airline")

    def script(request):
        """The recordings know a conversation by its place after one system message."""
        talk = [message for message in plainly(request)["messages"] if message["role"] != "system"]
        assert len(said(request, "system")) <= 2
        return recordings(request | {"messages": [request["messages"][0], *talk]})

    model.script = script
    ran = cli("run", *recordings.arguments(2), "--agent", agent, "--out", "run", "--json")
    assert (ran.code, ran.last["errors"], ran.last["episodes"]) == (0, 0, 2), ran.err
    for episode in episodes():
        recorded = recordings.runs[episode.slot.task]
        assert episode.record.ending == "user_stop", episode.record.error
        assert [m.role for m in episode.record.transcript] == [m["role"] for m in recorded["messages"]]
        assert episode.score == recorded["reward_info"]["reward"]


@pytest.mark.parametrize("agent", ["inspect_ai.agent@react", SDK], ids=["react", "sdk"])
def test_calls_made_together_are_one_step(agent, cli, model):
    def greedy(request):
        reply = right(plainly(request))
        return reply | {"tool_calls": reply["tool_calls"] + calls(PAY)["tool_calls"]}

    model.script = greedy
    run(cli, "bfcl/requests", "--task", tasks()[0].id, "--agent", agent)
    [episode] = episodes()
    assert (len(episode.record.calls), episode.score, len(model.requests)) == (2, 0, 1)


def test_an_agent_keeps_its_own_tools_and_what_it_submits_is_its_answer(cli, model):
    script = [calls(("ponder", {}), ("balance", {"account": "a"})), None, calls(("submit", {"answer": "7"}))]
    model.script = lambda request: script[len(said(request, "tool"))]
    assert run(cli, "bank.py@suite", "--agent", "mine.py@closed").last["passed"] == 1
    assert said(model.requests[-1], "tool") == ["7", "Pondered."]
    assert [call.name for call in episodes()[0].record.calls] == ["balance"]


def test_calling_a_withheld_tool_directly_runs_nothing(cli, model):
    forbid_paying()
    run(cli, "bank.py@suite", "--agent", "mine.py@forceful")
    record = episodes()[0].record
    assert not record.calls and "rules do not allow pay" in record.transcript[-1].text


@pytest.mark.parametrize(
    ("name", "cause"),
    [("mine.py@needy", "parameter 'key'"), ("mine.py@number", "an agent is"), ("mine.py@clossed", "mean 'closed'")],
)
def test_what_is_not_an_agent_is_refused(name, cause, cli, model):
    ran = run(cli, "tasks.jsonl", "--agent", name)
    assert ran.code == 2 and cause in ran.err and not Path("run").exists()


def catching(call):
    write(
        "named.py",
        f"""
        import os
        from inspect_ai.model import get_model
        from openai import AsyncOpenAI, OpenAI
        CLIENT = dict(api_key="key", base_url=os.environ["SCRIPTED_BASE_URL"])
        ASK = dict(model="other", messages=[dict(role="user", content="Hi")])
        async def agent(state):
            try:
                {call}
            except Exception:
                pass
            return state
        """,
    )
    return "--agent=named.py@agent"


def test_a_model_made_by_name_is_on_the_meter_in_every_run(cli, model):
    agent = catching("for _ in range(3): await get_model('openai-api/scripted/other').generate('Hi')")
    ran = run(cli, "tasks.jsonl", agent)
    assert "calls openai-api/scripted/other by name" in ran.err
    assert (episodes()[0].agent_spend.calls, episodes()[0].spend.tokens) == (3, 330)
    assert run(cli, "tasks.jsonl", agent, "--budget", "calls=2", out="short").code == 3
    assert len(model.requests) == 5


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("await get_model('openai-api/scripted/x', base_url='unsent://far').generate('Hi')", "state a budget"),
        ("OpenAI(**CLIENT).chat.completions.create(**ASK)", "outside the budget"),
        ("await AsyncOpenAI(**CLIENT).chat.completions.create(**ASK)", "outside the budget"),
    ],
    ids=["no budget", "sync client", "async client"],
)
def test_a_call_outside_the_budget_stops_the_run_even_if_it_is_caught(call, cause, cli, model):
    ran = run(cli, "tasks.jsonl", catching(call))
    assert ran.code == 2 and cause in ran.err and not model.requests

"""The built-in agents, whole, against a scripted model."""

import json
from pathlib import Path

import pytest

import jumar
from crossep_support import BASE, suite_and_tasks
from jumar.suites.bfcl.scripts import answer_of, requests_of
from jumar_agents.vsm import strategy_table
from mcpmark_support import arguments, following, needs_node, outcome
from requests_model import offered, system_of
from scripted import MODEL, Refusal, calls, words
from tau2_support import AIRLINE_RUN, Recordings, needs_shared

AGENTS = ["react", "geode", "vsm", "gbase"]
FILES = "multi_turn_base_1"
pytestmark = pytest.mark.usefixtures("home")


def play(agent, *tasks, memory="none", roles=None, **parts):
    workspace = jumar.Workspace.find(suite=BASE, model=MODEL, agent=agent, memory=memory, retries=0, roles=roles)
    scaffold = jumar.Scaffold(**parts)
    return jumar.evaluate("out", workspace=workspace, scaffold=scaffold, task_ids=tasks or [FILES]).episodes


def trail(kind):
    events = map(json.loads, Path("out/trail.jsonl").read_text().splitlines())
    return [event for event in events if event["kind"] == kind]


def in_turn(*replies):
    """These replies in order, and then words. A function is given the request."""
    left = list(replies)

    def script(request):
        reply = left.pop(0) if left else words("Anything more?")
        return reply(request) if callable(reply) else reply

    return script


def made(episode):
    return [call.name for call in episode.record.calls]


def approving(script):
    return lambda request: script(request) if request.get("tools") or request["model"] != "agent" else words("APPROVE")


@pytest.mark.parametrize("agent", AGENTS)
def test_each_agent_passes_replayed_multi_turn_tasks(model, cli, agent):
    tasks = list(suite_and_tasks()[1].values())[::34]

    def script(request):
        said = [message["content"] for message in request["messages"] if message["role"] == "user"]
        task = next(task for task in tasks if requests_of(task)[: len(said)] == said)
        answer = answer_of(task)[len(said) - 1]
        spoke = request["messages"][-1]["role"] == "user"
        return calls(*((call.name, call.arguments) for call in answer)) if spoke and answer else words("Done.")

    model.script = approving(script)
    ran = cli(
        "run", BASE, *(f"--task={t.id}" for t in tasks), "--agent", agent, "--model", MODEL, "--out=out", "--json"
    )
    assert (ran.last["passed"], jumar.verify("out").episodes) == (len(tasks), len(tasks))


@needs_shared
@pytest.mark.parametrize("agent", AGENTS[1:])
def test_each_agent_gets_the_recorded_reward_on_replayed_tau2_tasks(model, cli, agent):
    recordings = Recordings(AIRLINE_RUN)
    model.script = approving(recordings)
    ran = cli("run", *recordings.arguments(5), "--agent", agent, "--out", "out", "--json")
    rewards = [run["reward_info"]["reward"] for run in list(recordings.runs.values())[:5]]
    assert (ran.last["passed"], ran.last["errors"]) == (sum(rewards), 0)


@needs_node
@pytest.mark.parametrize("agent", AGENTS[1:])
def test_each_agent_passes_a_task_on_the_real_filesystem_server(own, model, cli, agent):
    model.script = approving(following())
    assert outcome(cli(*arguments("./my-tasks", "notes/archive"), "--agent", agent)) == (1, 1, 0)


def test_geode_does_not_finish_while_a_planned_write_is_missing(model):
    steps = [{"tool": "mkdir", "value": "one"}, {"tool": "mkdir", "value": "two"}]
    model.script = in_turn(
        calls(("plan", {"steps": steps}), ("mkdir", {"dir_name": "one"}), ("mkdir", {"dir_name": "two/"})),
        words("Both are made."),
        lambda request: calls(("mkdir", {"dir_name": "two"})) if "not done: mkdir two" in system_of(request) else None,
        words("Both are made."),
    )
    [episode] = play("geode")
    assert [message.text for message in episode.record.transcript].count("Both are made.") == 1
    assert made(episode) == ["mkdir"] * 3 and [event["missing"] for event in trail("unfinished")] == [["mkdir two"]]


def test_geode_mends_malformed_calls_and_reflects_on_errors(model):
    model.script = in_turn(
        words('```json\n{"name": "LS", "arguments": {}}\n```'),
        calls(("mkdir", "{not json")),
        calls(("mkdr", {"dir_name": "a"})),
        calls(("functions.cd<|channel|>commentary", {"folder": "nowhere"})),
    )
    [episode] = play("geode", reflection="Think again.")
    assert made(episode) == ["ls", "cd"] and "Did you mean mkdir?" in system_of(model.requests[3])
    assert ["Think again." in system_of(request) for request in model.requests[:6]] == [False] * 4 + [True, False]


def test_geode_loads_a_skill_only_when_asked(model):
    model.script = in_turn(calls(("load_skill", {"name": "tidy"})))
    [episode] = play("geode", skills='[[skill]]\nname = "tidy"\ntext = "How to tidy.\\nFirst list the files."')
    first, second = map(system_of, model.requests[:2])
    assert "How to tidy." in first and "First list" not in first and "First list" in second and not made(episode)


@pytest.mark.parametrize("limit", ["options", "model"])
def test_geode_compacts_without_dropping_its_identity_or_parting_a_call_from_its_result(model, limit):
    steps = in_turn(*[calls(("echo", {"content": "word " * 300}))] * 12)

    def script(request):
        too_long = limit == "model" and len(json.dumps(request["messages"])) > 9000
        return Refusal(400, "Too long.", "context_length_exceeded") if too_long else steps(request)

    model.script = script
    options = "[geode]\ncontext_tokens = 2500" if limit == "options" else ""
    [episode] = play("geode", system="I am Rock.", project="The project. " * 50, agents=options)
    assert made(episode) == ["echo"] * 12 and episode.record.ending == "finished"
    last = model.requests[-1]["messages"]
    assert all("I am Rock." in system_of(request) for request in model.requests) and "were cut" in last[0]["content"]
    assert len(json.dumps(last)) < 9000 and last[1]["content"] == suite_and_tasks()[1][FILES].prompt
    asked = [call["id"] for message in last for call in message.get("tool_calls") or ()]
    assert asked == [message["tool_call_id"] for message in last if message["role"] == "tool"]


@pytest.mark.parametrize("agent", ["geode", "vsm"])
def test_a_sub_agent_has_only_its_task_its_tools_and_a_share_of_the_budget(model, agent):
    def script(request):
        if "Look around." in json.dumps(request["messages"][1]):
            assert set(offered(request)) - {"delegate"} == {"ls"} and len(request["messages"]) % 3 == 2
            return calls(("ls", {}), ("mkdir", {"dir_name": "a"}))
        first = len(request["messages"]) == 2
        return (
            calls(("delegate", {"task": "Look around.", "tools": ["ls", "rm"]})) if first else words("Anything more?")
        )

    model.script = script
    [episode] = play(
        agent, system="Work.", agents=f'[{agent}]\nsecond_thoughts = 0\nforbidden = ["rm"]\nbudget.calls = 11'
    )
    [child] = trail("child")
    assert made(episode) == ["ls"] * 5 and child["spent"]["calls"] == 5 and "stopped early" in child["report"]
    assert episode.record.ending == "finished"


def test_vsm_fails_an_episode_that_uses_up_its_budget(model):
    model.script = lambda request: calls(("ls", {}))
    [episode] = play("vsm", agents="[vsm.budget]\ntools = 3")
    assert (episode.score, made(episode)) == (0, ["ls"] * 3) and "budget of tools" in episode.grade.reason


def test_vsm_holds_a_write_whose_id_has_no_source_once(model):
    model.script = in_turn(*[calls(("cancel_order", {"order_id": 98765}))] * 2)
    [episode] = play("vsm", "multi_turn_base_100")
    assert "no source for 98765" in system_of(model.requests[1]) and made(episode) == ["cancel_order"]


def test_vsm_learns_a_strategy_between_episodes_and_reports_it_against_the_grader(model):
    def script(request):
        steps = sum(message["role"] == "tool" for message in request["messages"])
        route = [("cd", {"folder": "made"}), ("mkdir", {"dir_name": "made"}), ("cd", {"folder": "made"})]
        route = route[1:] if "Call mkdir before cd." in system_of(request) else route
        return calls(route[steps]) if steps < len(route) else words("Anything more?")

    model.script = script
    episodes = play("vsm", *(f"multi_turn_base_{n}" for n in range(4, 14)), memory=None)
    assert [made(episode)[0] for episode in episodes[:2]] == ["cd", "cd"]
    row = strategy_table("out")["Call mkdir before cd."]
    assert row["shown"]["followed"] == row["shown"]["episodes"] > 0 == row["withheld"]["followed"]
    assert row["retrieved"] > row["shown"]["episodes"] and row["shown"]["succeeded"] == 0


def test_gbase_retries_a_rejected_step_and_remembers_why(model):
    def script(request):
        if not request.get("tools"):
            case = request["messages"][1]["content"]
            if request["model"] == "agent":
                return words("The name is rude." if "rude" in case.rpartition("proposed step")[2] else "Fine.")
            return words("REJECT: be polite." if "stage says: The name is rude." in case else "**Approve**")
        if len(request["messages"]) > 3 or request["messages"][-1]["role"] == "tool":
            return words("Anything more?")
        return calls(("mkdir", {"dir_name": "kind" if "be polite" in system_of(request) else "rude"}))

    model.script = script
    pipeline = """gate: [writes]
stages:
  - role: generate
  - {role: review, prompt: Review it.}
  - {role: judge, prompt: Judge it., decides: true, model: judge}"""
    roles = {"judge": "openai-api/scripted/judge"}
    episodes = play("gbase", FILES, "multi_turn_base_2", memory=None, roles=roles, pipeline=pipeline)
    assert [call.arguments["dir_name"] for episode in episodes for call in episode.record.calls] == ["kind", "kind"]
    assert [event["ruling"] for event in trail("stage") if event.get("ruling")] == ["reject", "approve", "approve"]


@pytest.mark.parametrize(("exhausted", "calls_made"), [("proceed", ["rm"]), ("Stop", [])])
def test_gbase_bounds_its_retries(model, exhausted, calls_made):
    def script(request):
        if not request.get("tools"):
            return words("REJECT")
        return calls(("rm", {"file_name": "a"})) if request["messages"][-1]["content"] == prompt else words("More?")

    model.script, prompt = script, suite_and_tasks()[1][FILES].prompt
    stages = "[{role: generate}, {role: judge, prompt: Judge., decides: true}]"
    [episode] = play("gbase", pipeline=f"retries: 1\ngate: [writes]\nexhausted: {exhausted}\nstages: {stages}")
    drafts = [event for event in trail("stage") if event["role"] == "generate" and event["gated"]]
    assert made(episode) == calls_made and len(drafts) == 2


@pytest.mark.parametrize(
    ("agent", "file", "text", "cause"),
    [
        ("geode", "agents.toml", "\n[geode]\ndepth = 1\ncontext_token = 5", "line 4: geode.context_token"),
        ("geode", "agents.toml", "[vsm]\nshare = 0.1\n[geode]\nshare = 2", "line 4: geode.share"),
        ("vsm", "agents.toml", "[vsm.budget]\ncalls = 3\ntokens = -1", "line 3: vsm.budget.tokens"),
        ("vsm", "agents.toml", "# Mine.\n[vms]", "line 2: expected a table"),
        ("vsm", "agents.toml", "[vsm]\ndepth = ", "line 2"),
        ("vsm", "agents.toml", '[vsm]\nforbidden = ["Payment_1_MakePaymnt"]', "did you mean 'Payment_1_MakePayment'"),
        ("gbase", "pipeline.yaml", "\nstages:\n  - role: generate\n    promt: Hi", "line 4: stages.0.promt"),
        ("gbase", "pipeline.yaml", "retries: 1\nstages:\n  - role: review", "line 2: stages: "),
        ("gbase", "pipeline.yaml", "retries: 1\nretries: 2", "line 2: retries is given twice"),
        ("gbase", "pipeline.yaml", "stages:\n\t- role: generate", "line 2"),
        (
            "gbase",
            "pipeline.yaml",
            "stages: [{role: generate}, {role: b, prompt: c, decides: true, model: judge}]",
            "--role judge=MODEL",
        ),
    ],
)
def test_a_bad_option_or_pipeline_is_named_before_anything_is_spent(model, cli, agent, file, text, cause):
    Path("scaffolds/starter", file).write_text(text + "\n")
    refused = cli("run", "bfcl/requests", "--agent", agent, "--model", MODEL, "--out", "out")
    assert refused.code == 2 and cause in refused.err and not model.requests

"""Runs with a memory, through the command line and a loopback model."""

import re
import shutil
import signal
import threading
from collections import Counter
from pathlib import Path
from zlib import crc32

import pandas as pd
import pytest

import jumar
from conftest import start
from crossep_support import Answers, suite_and_tasks
from jumar.bundle import Bundle
from requests_model import right, system_of, task_in, tasks
from scripted import MODEL, Refusal, calls, words

pytestmark = pytest.mark.usefixtures("home")
DIARY = """
import jumar

class Diary(jumar.Memory):
    def __init__(self, capacity=100):
        self.capacity = capacity

    async def recall(self, notes, request):
        notes.add(request)
        return f"<{len(notes.entries)} kept>"

    async def learn(self, notes, messages):
        pass
"""


def run(cli, out, memory, *more, limit=4):
    named = ("--memory", memory) if memory else ()
    return cli("run", "bfcl/requests", "--model", MODEL, "--out", out, "--json", "--limit", limit, *named, *more)


def configure(text):
    Path("jumar.toml").write_text(text)


def entries(bundle, name="all.1"):
    return jumar.MemoryStore(f"{bundle}/memory/{name}.sqlite", frozen=True).entries


def scores(bundle):
    return dict(pd.read_parquet(f"{bundle}/episodes.parquet")[["id", "score"]].values.tolist())


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def role_of(request):
    starts = {"You review": "reflector", "You keep": "curator", "You check": "reviewer"}
    return next((role for opening, role in starts.items() if system_of(request).startswith(opening)), "agent")


def teacher(request):
    """Its bullets depend on all that it is shown, so a memory that ever differed stays different."""
    mark = crc32(request["messages"][-1]["content"].encode())
    replies = {
        "reflector": words(f"Review {mark}."),
        "curator": calls(("add_bullet", {"section": "rules", "lesson": f"Lesson {mark}."})),
        "reviewer": words("CONFIRMED"),
    }
    return replies.get(role_of(request)) or right(request)


def test_a_memory_in_a_file_reaches_any_agent_reads_a_snapshot_and_is_bounded(cli, model):
    configure("[memories.Diary]\ncapacity = 2")
    Path("diary.py").write_text(DIARY)
    Path("mine.py").write_text(
        "import jumar\nfrom inspect_ai.model import get_model\ndef agent(scaffold):\n    async def act(state):\n"
        "        await get_model().generate(jumar.world().instructions)\n        return state\n    return act\n"
    )
    assert run(cli, "out", "diary.py@Diary", "--agent", "mine.py@agent").code == 0
    assert [re.findall(r"<(\d) kept>", str(request["messages"])) for request in model.requests] == [
        ["0"],
        ["1"],
        ["2"],
        ["2"],
    ]
    assert [entry.sources for entry in entries("out")] == [(id,) for id in list(scores("out"))[2:]]
    assert jumar.verify("out").episodes == 4

    Path("diary.py").write_text(DIARY + "# changed")
    assert "other memory's code" in run(cli, "out", "diary.py@Diary", "--agent", "mine.py@agent").err


def test_bm25_recalls_earlier_trajectories_and_never_an_answer_or_a_score(cli, model):
    model.script = lambda request: words("No idea.")
    assert run(cli, "out", "bm25").last.items() >= {"episodes": 4, "calls": 4, "memory_tokens": 0}.items()
    asked = [task_in(request)[0] for request in model.requests]
    assert [entry.text for entry in entries("out")] == [f"user: {task.prompt}\nassistant: No idea." for task in asked]
    assert "No idea" not in system_of(model.requests[0]) and asked[0].prompt in system_of(model.requests[1])
    assert cli("memory", "show", "out", "--json").lines[0]["sources"] == [next(iter(scores("out")))]


def test_ace_adds_valid_new_bullets_only_and_its_calls_are_counted(cli, model):
    bullets = [("checks", "Look\ntwice."), ("checks", "look twice."), ("gossip", "No."), ("rules", 7)]
    curated = calls(*(("add_bullet", {"section": section, "lesson": text}) for section, text in bullets))
    model.script = lambda request: curated if role_of(request) == "curator" else teacher(request)
    result = run(cli, "out", "ace", limit=2)
    assert result.last.items() >= {"calls": 6, "tokens": 660, "memory_tokens": 440}.items()
    assert [role_of(request) for request in model.requests] == ["agent", "reflector", "curator"] * 2
    assert system_of(model.requests[3]).endswith("## checks\n- Look twice.")
    assert len(entries("out")) == 1 and pd.read_parquet("out/episodes.parquet").tokens.tolist() == [330, 330]


def test_mirror_reviews_on_time_and_recalls_within_its_room(cli, model):
    configure("recall_characters = 500\n[memories.mirror]\nlifetime = 2\nreview_every = 4\nreview_most = 1")
    model.script = teacher
    assert run(cli, "out", "mirror", limit=5).last["memory_tokens"] == 110
    assert [role_of(request) for request in model.requests] == ["agent"] * 4 + ["reviewer", "agent"]
    assert 100 < len(system_of(model.requests[-1])) - len(system_of(model.requests[0])) <= 502
    [verified] = [entry for entry in entries("out") if entry.verifications]
    assert (verified.time, verified.sources[1]) == (4, list(scores("out"))[3])


@pytest.mark.parametrize("role", ["agent", "curator", "budget"])
def test_resume_after_a_stop_goes_on_from_the_last_finished_task(cli, model, role):
    configure("retries = 0")
    model.script = teacher
    run(cli, "calm", "ace")
    model.requests = []
    model.script = lambda request: (
        Refusal(503) if len(model.requests) > 3 and role_of(request) == role else teacher(request)
    )
    stopped = run(cli, "out", "ace", *(("--budget", "calls=5") if role == "budget" else ()))
    assert (stopped.code, stopped.last["pending"]) == (3 if role == "budget" else 4, 2)
    assert "repeat the command" in stopped.err and entries("out") == entries("calm")[:1]
    assert "has not finished" in run(cli, "other", None, "--memory-from", "out").err

    model.script, model.requests = teacher, []
    assert run(cli, "out", "ace").code == 0
    assert (entries("out"), scores("out")) == (entries("calm"), scores("calm"))
    assert Counter(map(role_of, model.requests))["agent"] == (3 if role == "agent" else 2)
    assert cli("verify", "out").code == 0


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (("pass", "notes.add('half'); raise KeyError('oops')"), "the memory failed: KeyError"),
        (("pass", "with suppress(Exception): await get_model().generate('fail')"), "503"),
        (('return f"', 'return None and f"'), "recall returned NoneType"),
    ],
)
def test_a_failing_memory_stops_its_sequence_and_writes_nothing(cli, model, fault, cause):
    configure("retries = 0")
    model.script = lambda request: right(request) if "tools" in request else Refusal(503)
    imports = "from contextlib import suppress\nfrom inspect_ai.model import get_model"
    Path("diary.py").write_text(imports + DIARY.replace(*fault))
    result = run(cli, "out", "diary.py@Diary")
    assert (result.code, result.last["pending"], entries("out")) == (4, 3, []) and cause in result.err


def test_a_crash_at_any_line_of_the_ledger_resumes_to_the_same_memory(cli, model):
    """A crash leaves part of the ledger, and a store that has its episodes, lacks the last, or is not there yet."""
    model.script = teacher
    run(cli, "calm", "ace", limit=2)
    lines = Path("calm/ledger.jsonl").read_bytes().splitlines(keepends=True)
    first, second = (n + 1 for n, line in enumerate(lines) if line.startswith(b'{"kind":"episode"'))
    with Bundle.read(Path("calm")) as bundle:
        episodes = bundle.ledger.all(jumar.Episode)
    for kept, committed in [(first - 1, None), (first, 0), (first + 3, 1), (second, 1)]:
        out = shutil.copytree("calm", Path(f"out{kept}"), ignore=shutil.ignore_patterns("manifest.json", "memory"))
        (out / "ledger.jsonl").write_bytes(b"".join(lines[:kept]) + b'{"kind":"epi')
        if committed is not None:
            store = jumar.MemoryStore(out / "memory/all.1.sqlite")
            for episode in episodes[:committed]:
                store.commit(episode.learning.changes, str(episode.slot))
        assert run(cli, out, "ace", limit=2).code == 0
        assert entries(out) == entries("calm") and jumar.verify(out).episodes == 2


def test_a_damaged_store_stops_a_resume_with_nothing_changed_and_can_be_rebuilt(cli, model):
    run(cli, "out", "bm25")
    whole, store = entries("out"), Path("out/memory/all.1.sqlite")
    store.write_bytes(store.read_bytes().replace(b"Hello", b"Jello"))
    for cause in ("differs from manifest.json", "is damaged"):
        before, result = files("out"), run(cli, "out", "bm25")
        assert result.code == 4 and cause in result.err and "all.1.sqlite" in result.err
        assert len(result.err.splitlines()) == 1 and files("out") == before
        Path("out/manifest.json").unlink(missing_ok=True)
    store.unlink()
    assert run(cli, "out", "bm25").code == 0 and entries("out") == whole and len(model.requests) == 4


def test_verify_finds_a_sound_store_that_the_ledger_does_not_give(cli, model):
    run(cli, "out", "bm25")
    with Bundle.write(Path("out")) as bundle:
        with jumar.MemoryStore("out/memory/all.1.sqlite").episode("nobody") as notes:
            notes.add("Planted.")
        bundle.seal("")
    result = cli("verify", "out")
    assert result.code == 4 and "does not match the ledger" in result.err


def test_trials_are_independent_sequences_in_orders_that_a_seed_repeats(cli, model):
    Path("diary.py").write_text(DIARY)

    def orders(out, *more):
        run(cli, out, "diary.py@Diary", "--trials", 2, *more, limit=6)
        return [[entry.text for entry in entries(out, f"all.{trial}")] for trial in (1, 2)]

    plain, seeded = orders("plain"), orders("a", "--order", 1)
    assert plain[0] == [task.prompt for task in tasks() if "heldout" not in task.splits][:6]
    assert seeded == orders("b", "--order", 1)
    assert len({*map(tuple, plain + seeded)}) == 4 and len({*map(frozenset, plain + seeded)}) == 1
    assert "order = 1, not 2" in run(cli, "a", "diary.py@Diary", "--trials", 2, "--order", 2, limit=6).err


def test_compare_wants_several_orders_and_gives_the_curve_and_gain_per_token(cli, model):
    model.script = lambda r: teacher(r) if role_of(r) != "agent" or "Lesson" in system_of(r) else words("No idea.")
    run(cli, "none", "none", limit=8)
    assert "Score by place in a sequence: 1-2: 50.0%, 3-4: 100.0%" in run(cli, "once", "ace", limit=8).err
    once = cli("compare", "none", "once", "--json")
    assert (once.code, once.last["difference"], once.last["low"]) == (3, 7 / 8, -1)
    assert "one order cannot show" in once.last["reason"] and "--trials 16" in once.last["reason"]
    assert (once.last["extra_tokens"], once.last["gain_per_token"]) == (220, 7 / 8 / 220)
    assert "gain per token: +398 points" in cli("compare", "none", "once").out
    for part in ("once/episodes.parquet", next(Path("once/logs").iterdir())):
        assert "only the whole bundle" in cli("compare", "none", part).err
    curve = cli("memory", "curve", "none", "once", "--steps", 2, "--json").lines
    assert [(step["last"], step["score"], step["tokens"]) for step in curve[1:3]] == [(8, 0, 110), (4, 0.75, 330)]

    model.script = lambda request: right(request) if "earlier episodes" in system_of(request) else words("No idea.")
    run(cli, "many", "bm25", "--trials", 6, limit=8)
    many = cli("compare", "none", "many", "--json").last["checks"]["score"]
    assert many["outcome"] == "pass" and many["reason"].endswith("6 and 0 of 6 sequences")


def test_the_gate_takes_a_memory_only_frozen(cli, model):
    model.script = teacher
    run(cli, "learnt", "ace", limit=1)
    [bullet], model.requests = entries("learnt"), []
    shutil.copytree("scaffolds/starter", "scaffolds/edit")
    Path("scaffolds/edit/system.md").write_text("Be brief.")
    configure(f'model = "{MODEL}"\nmemory = "ace"')
    for command in (["evolve"], ["compare", "starter", "edit"], ["audit"], ["seeds", "evolve"]):
        result = cli(*command, "--out", "out")
        assert result.code == 2 and "memory_from" in result.err and len(result.err.splitlines()) == 1
    assert not model.requests and not Path("out").exists()

    configure(f'model = "{MODEL}"\nmemory_from = "learnt"')
    cli("compare", "starter", "edit", "--out", "out", "--budget", "calls=6")
    assert [bullet.text in system_of(request) for request in model.requests] == [True] * 6
    assert Path("out/memory/frozen.sqlite").read_bytes() == Path("learnt/memory/all.1.sqlite").read_bytes()
    assert cli("verify", "out").code == 0
    assert "bm25 cannot read" in run(cli, "other", "bm25").err


@pytest.mark.parametrize(
    ("settings", "arguments", "cause"),
    [
        ("", ["--memory", "bm52"], "did you mean 'bm25'"),
        ("[memories.bm25]\ntop = 0", ["--memory", "bm25"], "top: Input should be greater than 0"),
        ("[memories.bm25]\ntops = 3", ["--memory", "bm25"], "tops"),
        ("[memories.BM25]\ntop = 3", ["--memory", "bm25"], "unknown table in [memories] 'BM25'"),
        ("[memories.Diary]\ncapacity = 0", ["--memory", "diary.py@Diary"], "capacity"),
        ("[memories.Diary]\nsize = 1", ["--memory", "diary.py@Diary"], "size"),
        ("", ["--memory", "diary.py@Dairy"], "did you mean 'Diary'"),
        ("", ["--memory", "absent.py@Diary"], "absent.py"),
        ("", ["--memory-from", "nowhere"], "nowhere"),
        ("", ["--memory-from", "own.sqlite"], "say which memory reads"),
    ],
)
def test_a_bad_memory_is_refused_before_anything_is_written(cli, model, settings, arguments, cause):
    configure(settings)
    Path("diary.py").write_text(DIARY)
    jumar.MemoryStore("own.sqlite")
    result = run(cli, "out", None, *arguments)
    assert result.code == 2 and cause in result.err and len(result.err.splitlines()) == 1 and not Path("out").exists()


def test_all_of_crossep_killed_midway_ends_with_the_same_memory_and_scores(cli, model):
    answers = Answers("crossep/all", knows=lambda task, request: crc32((task.id + system_of(request)).encode()) % 3)
    command = ("run", "crossep/all", "--memory", "mirror", "--model", MODEL, "--json", "--out")
    midway = threading.Event()

    def script(request):
        if len(model.requests) == halfway:
            midway.set()
        return words("CONTRADICTED") if role_of(request) == "reviewer" else answers(request)

    model.script, halfway = script, 0
    calm = cli(*command, "calm")
    assert calm.code == 0 and calm.last["episodes"] == 200 and 100 < calm.last["passed"] < 170
    assert len({answers.task_of(request)[0].data["category"] for request in model.requests[:8]}) == 4

    halfway, model.requests = len(model.requests) // 2, []
    process = start(*command, "out")
    assert midway.wait(300)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert 50 < Path("out/ledger.jsonl").read_text().count('{"kind":"episode"') < 150
    assert cli(*command, "out").code == 0
    assert scores("out") == scores("calm") and jumar.verify("out").episodes == 200
    for name in ("filesystem.1", "vehicle.1", "trading.1", "travel.1"):
        assert entries("out", name) == entries("calm", name) != []


def test_transfer_gives_twelve_pairs_from_read_only_memories_within_one_budget(cli, model):
    suite, by_id = suite_and_tasks("crossep/all")
    chosen = {suite.sequence(task): task for task in by_id.values()}
    named = [part for task in chosen.values() for part in ("--task", task.id)]
    model.script = Answers("crossep/all", knows=lambda task, request: False)
    cli("run", "crossep/all", "--memory", "bm25", "--model", MODEL, "--out", "learnt", *named)
    assert "pick one, as learnt@filesystem" in run(cli, "other", None, "--memory-from", "learnt").err

    travel = entries("learnt", "travel.1")[0].text
    model.script, model.requests = Answers("crossep/all", knows=lambda task, r: travel in system_of(r)), []
    command = ("memory", "transfer", "learnt", "--out", "matrix", "--json")
    assert cli(*command, "--budget", "calls=25").code == 3 and len(model.requests) == 25
    cells = cli(*command).lines
    assert len({(cell["source"], cell["target"]) for cell in cells if cell["episodes"] == 1}) == 16
    assert {(c["source"], c["target"]) for c in cells if c["passed"]} == {("travel", to) for to in list(chosen)[:3]}
    assert entries("matrix/from-travel", "frozen") == entries("learnt", "travel.1")

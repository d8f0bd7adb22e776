import gzip
import json
import random
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conftest import shared
from crossep_support import result_line, suite_and_tasks
from jumar.regrading import regrade
from jumar.suites.bfcl.scripts import answer_of
from jumar.suites.crossep import ANSWERS, TASKS


@pytest.fixture
def tasks():
    return list(suite_and_tasks()[1].values())


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def line(result, id="multi_turn_base_0"):
    return json.dumps({"id": id, "result": result}) + "\n"


def test_every_recorded_episode_gets_the_official_score_and_progress_in_any_order(cli, tmp_path):
    suite_and_tasks("crossep/all")
    folder = shared("crossep")
    expected = [json.loads(row) for row in (folder / "expected.jsonl").read_text().splitlines()]
    done = cli("regrade", *sorted(folder.glob("results/*")), "--json")
    assert (done.code, done.err, len(done.lines)) == (0, "", 1794)
    assert {(row["file"], row["id"]): (row["task"], row["score"], row["progress"]) for row in done.lines} == {
        (str(folder / row["file"]), row["id"]): (row["id"], row["score"], row["progress"]) for row in expected
    }
    rows = [row for path in folder.glob("results/*") for row in gzip.decompress(path.read_bytes()).splitlines()]
    random.Random(0).shuffle(rows)
    mixed = cli("regrade", written(tmp_path / "mixed.json", b"\n".join(rows)), "--json").lines
    assert sorted(str([row[key] for key in ("id", "score", "progress")]) for row in mixed) == sorted(
        str([row[key] for key in ("id", "score", "progress")]) for row in expected
    )


def test_bfcl_and_tau2_files_regrade_together(cli, tmp_path, tasks):
    from tau2_support import AIRLINE_RUN, suite_and_tasks

    shared("tau2")
    suite_and_tasks("airline")
    done = cli("regrade", written(tmp_path / "a.json", result_line(tasks[0])), AIRLINE_RUN, "--json")
    assert {row["suite"] for row in done.lines} == {"bfcl/multi_turn_base", "tau2/airline"}


def test_the_summary_has_success_progress_and_tokens_by_category(cli, tmp_path, tasks):
    half = [*answer_of(tasks[0])[:2], [], []]
    rows = [
        result_line(tasks[0], half, input_token_count=[[900, 50], [40]], output_token_count=[[10]]),
        result_line(tasks[0], input_token_count=[[1500]], memory_usage={"input_tokens": 500}),
        result_line(tasks[50]),
        result_line(tasks[100], [], error="TimeoutError"),
    ]
    out = cli("regrade", written(tmp_path / "7b-model.json", "".join(rows))).out
    assert "3 of 4 graded, 2 passed" in out and "trial 0, has no score: TimeoutError" in out
    assert "filesystem: success 1/2 (50.0%), progress 75.0%, 1,500 tokens an episode." in out
    assert "vehicle: success 1/1 (100.0%), progress 100.0%." in out
    assert "trading: 1 of 1 episodes have no score" in out


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", " \n\n").strip(),
        lambda text: gzip.compress(text.encode()),
        lambda text: "\n".join(json.dumps({"a": 1} | json.loads(row)) for row in text.splitlines()),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(cli, tmp_path, tasks, save):
    file = written(tmp_path / "my model.json", save(result_line(tasks[0]) + result_line(tasks[60])))
    assert [row["score"] for row in cli("regrade", file, "--json").lines] == [1, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (line([]) + line([[]])[:-4], "line 2: cut off or not JSON"),
        (line([], "simple_python_0"), "the category of 'simple_python_0' is not graded"),
        (line([], "multi_turn_base_200"), "has no task 'multi_turn_base_200'"),
        (line(None), "is not a list of turns"),
        (f"[{line([]).strip()}]", "one object with an `id` and a `result`"),
        (line("@").replace('"@"', "[" * 100_000), "nested too deeply"),
        (line([]).encode("utf-16"), "not UTF-8"),
        (gzip.compress(line([]).encode() * 9000)[:-9], "gzip is cut off"),
    ],
    ids=range(8),
)
def test_a_bad_file_gets_one_line_and_spoils_no_other(cli, tmp_path, tasks, content, cause):
    good = written(tmp_path / "good.json", result_line(tasks[0]))
    done = cli("regrade", written(tmp_path / "bad.json", content), good, "--json")
    assert (done.code, done.last["score"], done.err.count("\n")) == (2, 1, 1)
    assert "bad.json" in done.err and cause in done.err


def test_a_step_that_does_not_decode_is_dropped_whole(cli, tmp_path, tasks):
    result = json.loads(result_line(tasks[0]))["result"]
    harm = {"rmdir": '{"dir_name": "archive"}'}
    result[0][:0] = [[harm, {"ls": "{"}], [harm, {"ls": "[]"}], "[rmdir(dir_name='archive')]", None]
    assert cli("regrade", written(tmp_path / "a.json", line(result)), "--json").last["score"] == 1


def test_calls_written_as_text_are_parsed_and_not_evaluated(cli, tmp_path, tasks):
    def text(call):
        return f"```\n[{call.name}({', '.join(f'{k}={v!r}' for k, v in call.arguments.items())})]\n```"

    code = f"open({str(tmp_path / 'written')!r}, 'w').write('x')"
    result = [[code, f"[echo(content={code})]", *map(text, turn), "That's it."] for turn in answer_of(tasks[0])]
    assert cli("regrade", written(tmp_path / "a.json", line(result)), "--json").last["score"] == 1
    assert not (tmp_path / "written").exists()


NAMES = st.sampled_from(["document", "archive", "..", "file_name", "source", "destination", "folder", "content"])
VALUES = st.none() | st.integers() | NAMES | st.lists(NAMES, max_size=1)
TOOLS = st.sampled_from(["cd", "cp", "mv", "rm", "echo", "touch", "find"])
CALLS = st.dictionaries(TOOLS, st.dictionaries(NAMES, VALUES, max_size=2), max_size=2)


@given(st.lists(st.lists(st.lists(CALLS, max_size=2) | VALUES, max_size=3), max_size=5))
def test_any_steps_get_a_grade(tmp_path_factory, result):
    [(_, [(_, grade)])] = regrade(written(tmp_path_factory.getbasetemp() / "any.json", line(result)))
    assert grade.score == 0 and grade.reason


def test_compare_reads_result_files(cli, tmp_path, tasks):
    old = written(tmp_path / "old.json", "".join(result_line(task, []) for task in tasks[:40]))
    new = written(tmp_path / "new.jsonl.gz", gzip.compress("".join(map(result_line, tasks[:40])).encode()))
    verdict = cli("compare", old, new, "--goal", "better", "--json").last
    assert (verdict["verdict"], verdict["difference"], verdict["tasks"]) == ("pass", 1, 40)


def test_the_pack_installs_from_any_folder_above_its_files(cli, tmp_path):
    data = tmp_path / "Cross-Episode-Execution/Tool-Using/CROSSEP-TOOL/bfcl_eval/data"
    (data / "possible_answer").mkdir(parents=True)
    for name in (TASKS, ANSWERS):
        shutil.copyfile(shared("crossep/data") / name, data / name)
    for folder in (tmp_path, data.parents[1], data, shared("crossep")):
        assert cli("data", "add", "crossep", "--from", folder).code == 0
    written(data / ANSWERS, "{}")
    done = cli("data", "add", "crossep", "--from", tmp_path)
    assert done.code == 2 and "not the pinned" in done.err

"""`jumar regrade` on tau2's own results files."""

import gzip
import json
import subprocess
import sys

import pytest

from jumar.suites.tau2.results import MOST_BYTES, read_results
from tau2_support import AIRLINE_RUN, RESULTS, RETAIL_RUN, expected, needs_shared, raw_results

pytestmark = needs_shared
SMALL = RESULTS / "synthetic-telecom.json.gz"
OUTAGES = RESULTS / "crucible-train-0001-febf1a9eaed2-candidate.json.gz"


def edited(change):
    results = raw_results(SMALL)
    change(results)
    return json.dumps(results).encode()


def test_the_command_grades_every_file(cli):
    done = cli("regrade", *RESULTS.iterdir(), "--json")
    assert (done.code, done.err) == (0, "")
    assert {(line["file"], line["id"]): (line["task"], line["score"]) for line in done.lines} == {
        (str(RESULTS / file), id): (row["task"], row["score"]) for (file, id), row in expected().items()
    }


def test_it_imports_no_model_library():
    program = "from jumar.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-Ximporttime", "-c", program, "regrade", SMALL], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert "jumar.regrading" in done.stderr
    assert "inspect_ai" not in done.stderr and "litellm" not in done.stderr


def test_outages_are_counted_and_never_make_a_perfect_score(cli):
    out = cli("regrade", OUTAGES).out
    assert "tau2/telecom: 6 of 12 graded, 6 passed." in out
    assert "100" not in out and "Mean" not in out
    assert sorted(str(row.score) for row in read_results(OUTAGES).scores()) == ["1.0"] * 6 + ["None"] * 6


def test_the_total_weighs_each_task_the_same(cli):
    files = [AIRLINE_RUN, RETAIL_RUN]
    scores = [row["score"] for (file, _), row in expected().items() if RESULTS / file in files]
    out = cli("regrade", *files).out
    assert f"tau2, 2 domains weighted by their tasks: Mean score {sum(scores) / len(scores):.1%}." in out
    assert (
        "tau2/airline: 50 of 50 graded, 41 passed.\nMean score 82.0%. An agent that does nothing scores 46.0%." in out
    )
    assert out.count(", failed: ") == scores.count(0)


BAD_FILES = {
    "gzip is cut off": lambda: SMALL.read_bytes()[:5000],
    "cut off, nested too deeply or not JSON (EOF": lambda: gzip.decompress(SMALL.read_bytes())[:5000],
    "recursion limit": lambda: b"[" * 10**6,
    "not JSON": lambda: b"\x89PNG\r\n",
    "limit of 256 MiB": lambda: gzip.compress(bytes(2**20)) * (MOST_BYTES // 2**20 * 20),
    "not a tau2 results file": lambda: b'{"version": 2, "samples": []}',
    "simulations.0.messages.1.content": lambda: edited(lambda r: r["simulations"][0]["messages"][1].update(content=7)),
    "solo mode": lambda: edited(lambda r: r["info"]["agent_info"].update(implementation="llm_agent_solo")),
    "voice mode": lambda: edited(lambda r: r["simulations"][0].update(mode="full_duplex")),
    "'banking_knowledge'": lambda: edited(
        lambda r: r["info"]["environment_info"].update(domain_name="banking_knowledge")
    ),
    "but not the task": lambda: edited(lambda r: r.update(tasks=[])),
    "no `simulations`": lambda: edited(lambda r: r.pop("simulations")),
    "cannot be set up": lambda: edited(
        lambda r: r["tasks"][0]["initial_state"]["initialization_actions"][0].update(func_name="x")
    ),
    "asserts x": lambda: edited(
        lambda r: r["tasks"][0]["evaluation_criteria"]["env_assertions"][0].update(func_name="x")
    ),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_and_the_others_are_graded(cause, cli, tmp_path):
    (bad := tmp_path / "bad.json").write_bytes(BAD_FILES[cause]())
    (plain := tmp_path / "plain.json").write_bytes(gzip.decompress(SMALL.read_bytes()))
    done = cli("regrade", bad, plain, "--json")
    [error] = done.err.splitlines()
    assert (done.code, str(bad) in error, cause in error) == (2, True, True), error
    assert [line["id"] for line in done.lines] == [run["id"] for run in raw_results(SMALL)["simulations"]]


def test_a_missing_file_and_a_plain_folder_are_named(cli, tmp_path):
    done = cli("regrade", tmp_path / "absent.json", tmp_path)
    missing, folder = done.err.splitlines()
    assert (done.code, "absent.json: No such file" in missing, f"{tmp_path} is not a bundle" in folder) == (
        2,
        True,
        True,
    )


def test_an_episode_that_lost_a_tool_result_has_no_score(cli, tmp_path):
    def lose(results):
        run = results["simulations"][0]
        run["messages"].remove(next(message for message in run["messages"] if message["role"] == "tool"))

    (path := tmp_path / "lost.json").write_bytes(edited(lose))
    line = cli("regrade", path, "--json").lines[0]
    assert (line["score"], "do not pair up" in line["reason"]) == (None, True)

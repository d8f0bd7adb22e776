"""The store and Mirror on their own, with no run."""

import asyncio
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from math import exp
from random import Random

import bm25s
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jumar
from jumar.memory import index
from jumar_agents.bm25 import Bm25
from jumar_agents.mirror import Mirror
from scripted import MODEL, words

TEXTS = st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=6).map(" ".join)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my store #1?.sqlite"


def write(store, *texts, name="episode"):
    with store.episode(name) as notes:
        for text in texts:
            notes.add(text)


def texts(entries):
    return [entry.text for entry in entries]


def test_writes_wait_for_the_end_and_an_error_drops_them(path):
    store = jumar.MemoryStore(path)
    with store.episode("first") as notes:
        notes.add("kept \ud83d\x00'; DROP TABLE entries", sources=["other"])
        assert notes.entries == notes.search("kept") == []
    with pytest.raises(KeyError), store.episode("second") as notes:
        notes.remove(notes.entries[0])
        raise KeyError
    [entry] = jumar.MemoryStore(path).entries
    assert (entry.text, entry.sources) == ("kept ?\x00'; DROP TABLE entries", ("first", "other"))
    with pytest.raises(jumar.BadInput, match="100,000 characters"):
        write(store, "x" * 100_001)


def test_scores_are_those_of_bm25s_and_the_shortlist_keeps_them(path, monkeypatch):
    random, store = Random(0), jumar.MemoryStore(path)
    corpus = [[f"w{int(random.paretovariate(0.5))}" for _ in range(random.randint(3, 30))] for _ in range(400)]
    write(store, *map(" ".join, corpus))
    (reference := bm25s.BM25()).index(corpus, show_progress=False)
    for limit in (index.MOST_POSTINGS, 300):
        monkeypatch.setattr(index, "MOST_POSTINGS", limit)
        for query in corpus[:20]:
            expected = reference.get_scores(query) * (index.K1 + 1)
            hits = store.search(" ".join(query), 5)
            assert [score for _, score in hits] == pytest.approx([expected[e.id - 1] for e, _ in hits], rel=1e-4)
            assert [score for _, score in hits] == pytest.approx(sorted(expected)[:-6:-1], rel=1e-4)


@given(
    st.lists(st.tuples(st.lists(TEXTS, max_size=7), TEXTS, st.sampled_from(["access", "verify", "remove"])), max_size=5)
)
def test_a_reopened_store_is_the_same_and_never_over_its_capacity(tmp_path_factory, episodes):
    store = jumar.MemoryStore(tmp_path_factory.mktemp("store") / "s", capacity=5)
    for number, (added, query, action) in enumerate(episodes):
        with store.episode(str(number)) as notes:
            for entry, _ in notes.search(query, 2):
                getattr(notes, action)(entry)
            for text in added:
                notes.add(text)
        again = jumar.MemoryStore(store.path)
        assert (again.entries, again.search(query, 3)) == (store.entries, store.search(query, 3))
        assert len(store) <= 5 and texts(store.entries)[len(store) - len(added[-5:]) :] == added[-5:]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:100],
        lambda data: b"my notes\n" * 100,
        lambda data: data.replace(b"note 7 ", b"note 8 "),
        lambda data: data.replace(b"note 7 ", b"note \xff "),
        lambda data: data[:8192] + bytes(4096) + data[12288:],
    ],
)
def test_a_damaged_store_is_refused_and_left_as_it_was(path, damage):
    write(jumar.MemoryStore(path), *(f"note {n} " * 20 for n in range(100)))
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(jumar.InvalidEvidence, match="is damaged"):
        jumar.MemoryStore(path)
    assert path.read_bytes() == damaged and list(path.parent.iterdir()) == [path]


def test_a_newer_format_is_named(path):
    jumar.MemoryStore(path)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(jumar.BadInput, match="has format 2"):
        jumar.MemoryStore(path)


def test_a_kill_inside_a_commit_leaves_the_last_whole_episode(path):
    write(jumar.MemoryStore(path), "before")
    size = path.stat().st_size
    script = (
        "import os, sys, jumar\nfrom jumar.memory import database\nwrite = database.write\n"
        "database.write = lambda *given: (write(*given), os.kill(os.getpid(), 9))\n"
        "with jumar.MemoryStore(sys.argv[1]).episode('cut') as notes:\n"
        "    for _ in range(60): notes.add('x' * 100_000)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.stat().st_size > size and texts(jumar.MemoryStore(path).entries) == ["before"]


def test_writers_that_share_a_file_lose_nothing(path):
    stores = [jumar.MemoryStore(path), jumar.MemoryStore(path)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: write(stores[n % 2], str(n)), range(20)))
    assert sorted(map(int, texts(jumar.MemoryStore(path).entries))) == list(range(20))


@given(st.text("ab \n", min_size=1, max_size=60))
def test_bm25_chunks_fit_and_lose_no_text(tmp_path_factory, text):
    notes = jumar.Notes(jumar.MemoryStore(tmp_path_factory.getbasetemp() / "empty"))
    asyncio.run(Bm25(chunk_tokens=2).learn(notes, [jumar.Message("user", text)]))
    chunks = texts(notes.changes().added)
    assert max(map(len, chunks)) <= 8 and "".join("".join(chunks).split()) == "".join(f"user:{text}".split())


def test_mirror_fades_by_its_formula_and_drops_the_weakest_when_full(path):
    mirror = Mirror(lifetime=4, alpha=0.5, beta=0.25, capacity=2)
    store = mirror.open(path)
    for name, text in enumerate(["the disk is full", "the disk is full", "the key is wrong"]):
        with store.episode(f"run {name}") as notes:
            mirror.remember(notes, text, "diagnosis", strength=2 if "disk" in text else 1)
    with store.episode("proposer") as notes:
        assert texts(mirror.retrieve(notes, "What is the matter?")) == ["the disk is full", "the key is wrong"]
    disk = store.entries[0]
    assert disk.sources == ("run 0", "run 1")
    assert mirror.strength(disk, store.now) == pytest.approx(2 * exp(-3 / (4 * (1 + 0.5 + 0.25))))
    with store.episode("run 3") as notes:
        mirror.remember(notes, "the port is taken")
    assert texts(store.entries) == ["the disk is full", "the port is taken"]


def test_a_note_seen_again_outlives_the_review_that_found_it_stale(path):
    mirror = Mirror(lifetime=0.1, review_every=2)
    store, messages = (
        mirror.open(path),
        [jumar.Message("user", "Go."), jumar.Message("assistant", calls=(jumar.Call("cd", {}),))],
    )
    for name in "ab":
        with store.episode(name) as notes:
            asyncio.run(mirror.learn(notes, [*messages, jumar.Message("tool", '{"error": "no folder"}')]))
    [note] = store.entries
    assert (note.text, note.sources) == ('Request: Go.\nCall: cd({})\nFailed: {"error": "no folder"}', ("a", "b"))


def test_mirrors_review_verifies_removes_and_leaves(path, model):
    verdicts = {"cats": "**Confirmed**", "dogs": "CONTRADICTED.", "owls": "Not contradicted, I think"}
    model.script = lambda request: words(verdicts[request["messages"][-1]["content"].split()[3]])
    mirror = Mirror(lifetime=2)
    store = mirror.open(path)
    with store.episode("old") as notes:
        for text in ("cats purr", "dogs purr", "owls hoot", "yaks graze"):
            mirror.remember(notes, text)
        mirror.remember(notes, "cats fly", strength=0.2)
    write(store, "cats dogs owls")
    with store.episode("review") as notes:
        asyncio.run(mirror.review(notes, MODEL))
    left = {entry.text: entry.verifications for entry in store.entries}
    assert left == {"cats purr": 1, "owls hoot": 0, "yaks graze": 0, "cats dogs owls": 0} and len(model.requests) == 3


def test_a_clock_in_days_stands_still_when_frozen(path):
    write(Mirror(clock="days").open(path), "note")
    before, frozen = path.read_bytes(), Mirror().open(path, frozen=True)
    write(frozen, "ignored")
    assert frozen.now == frozen.entries[0].time == pytest.approx(time.time() / 86_400, abs=0.01)
    assert path.read_bytes() == before

"""Retrieval from 100,000 entries of simulated text, in CPU time: python benchmarks/memory.py."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import jumar
from jumar.memory import index
from jumar_agents.mirror import Mirror

ENTRIES, WORDS, VOCABULARY, QUERIES = 100_000, 60, 50_000, 100
random = np.random.default_rng(0)
vocabulary = np.array([f"w{rank}" for rank in range(VOCABULARY)], object)
shares = np.cumsum(1 / np.arange(1, VOCABULARY + 1))  # Zipf's law, so common words are in most entries.


def text(words):
    return " ".join(vocabulary[shares.searchsorted(random.random(words) * shares[-1])])


def timed(function, *arguments):
    began = time.thread_time()
    result = function(*arguments)
    return result, (time.thread_time() - began) * 1000


def exact(store, query):
    limit, index.MOST_POSTINGS = index.MOST_POSTINGS, ENTRIES * WORDS
    hits, index.MOST_POSTINGS = store.search(query), limit
    return hits


def write(store):
    with store.episode("more") as notes:
        notes.add(text(WORDS))


with TemporaryDirectory() as folder:
    with jumar.MemoryStore(path := Path(folder, "store.sqlite")).episode("all") as notes:
        for _ in range(ENTRIES):
            notes.add(text(random.integers(WORDS // 3, WORDS * 5 // 3)))
    del notes
    store, opening = timed(jumar.MemoryStore, path)
    print(f"Opening {len(store):,} entries of about {WORDS} words: {opening / 1000:.1f} s")
    print("Query words | search just after a write, median and worst ms | Mirror's | write, ms | exact top 10 found")
    for words in (10, 100, 300, 1000):
        rows = []
        for _ in range(QUERIES):
            query, (_, writing) = text(words), timed(write, store)
            hits, searching = timed(store.search, query)
            _, mirroring = timed(Mirror().retrieve, jumar.Notes(store), query)
            found = len({entry.id for entry, _ in hits} & {entry.id for entry, _ in exact(store, query)}) / len(hits)
            rows.append((searching, mirroring, writing, found))
        middle, worst, mean = np.median(rows, axis=0), np.max(rows, axis=0), np.mean(rows, axis=0)
        times = " | ".join(f"{middle[n]:.1f}, {worst[n]:.1f}" for n in range(2))
        print(f"{words} | {times} | {middle[2]:.0f} | {mean[3]:.1%}")

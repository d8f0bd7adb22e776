"""BM25 over a set that changes with every episode. bm25s and rank-bm25 would index it all again each time."""

import re
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Words = Callable[[str], Sequence[str]]
K1, B = 1.5, 0.75
MOST_POSTINGS = 250_000  # Scored in full. Commoner words only rank the shortlist that the rarer ones give.
SHORTLIST = 200
LONG_QUERY = 100  # Past this many words each counts once, or the common ones would outweigh the rest.


def plain_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


class Index:
    """Ids must be added in rising order. A result depends on the texts held, and not on how they came and went."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._postings: dict[str, tuple[array[int], array[int]]] = {}  # Ids, and the word's count in each.
        self._lengths = array("f")
        self._texts = self._total = 0

    def add(self, id: int, text: str) -> None:
        words = self._words(text)
        for word, count in Counter(words).items():
            ids, counts = self._postings.get(word) or self._postings.setdefault(word, (array("i"), array("i")))
            ids.append(id)
            counts.append(count)
        self._lengths.frombytes(bytes(self._lengths.itemsize * (id - len(self._lengths))))
        self._lengths.append(len(words))
        self._texts, self._total = self._texts + 1, self._total + len(words)

    def remove(self, id: int, text: str) -> None:
        words = self._words(text)
        for word in set(words):
            ids, counts = self._postings[word]
            at = bisect_left(ids, id)
            del ids[at], counts[at]
            if not ids:
                del self._postings[word]
        self._texts, self._total = self._texts - 1, self._total - len(words)

    def search(self, query: str, most: int) -> list[tuple[int, float]]:
        """The best ids that share a word with `query`, with their scores. Of equals, the newer comes first."""
        said = self._words(query)
        asked = Counter(filter(self._postings.__contains__, said if len(said) <= LONG_QUERY else set(said)))
        if not asked or most < 1:
            return []
        words = sorted(asked, key=lambda word: (len(self._postings[word][0]), word))
        postings = [self._postings[word] for word in words]
        sizes = np.array([len(ids) for ids, _ in postings])
        rarity = np.log1p((self._texts - sizes + 0.5) / (sizes + 0.5))
        weights = (rarity * [asked[word] * (K1 + 1) for word in words]).astype(np.float32)
        damping = np.array(self._lengths) * np.float32(K1 * B * self._texts / self._total) + np.float32(K1 * (1 - B))

        # Whatever the limit, the rare words must reach enough texts to fill the result.
        rare = max(int(np.searchsorted(sizes.cumsum(), MOST_POSTINGS, "right")), int((sizes < most).sum()) + 1)
        ids, counts = (np.frombuffer(b"".join(part), np.intc) for part in zip(*postings[:rare], strict=True))
        rows, found = ids.astype(np.intp), counts.astype(np.float32)
        scores = np.bincount(rows, np.repeat(weights[:rare], sizes[:rare]) * found / (found + damping.take(rows)))
        shortlist = _best(scores, max(most, SHORTLIST))
        scores, keys = scores[shortlist], shortlist.astype(np.intc)
        if common := postings[rare:]:
            found = np.array([_counts_in(keys, *posting) for posting in common])
            scores += (weights[rare:, None] * found / (found + damping[shortlist])).sum(axis=0)
        best = _best(scores, most)
        return sorted(zip(keys[best].tolist(), scores[best].tolist(), strict=True), key=lambda hit: (-hit[1], -hit[0]))


def _best(scores: NDArray[np.number], most: int) -> NDArray[np.intp]:
    """Where the highest positive scores are, in rising order of place. A tie goes to the later."""
    places = np.flatnonzero(scores > 0)
    if len(places) <= most:
        return places
    least = np.partition(scores[places], -most)[-most]
    above, tied = np.flatnonzero(scores > least), np.flatnonzero(scores == least)
    return np.sort(np.append(above, tied[len(above) - most :]))


def _counts_in(wanted: NDArray[np.intc], ids: "array[int]", counts: "array[int]") -> NDArray[np.intc]:
    held = np.frombuffer(ids, np.intc)
    at = held.searchsorted(wanted)
    return np.where(held.take(at, mode="clip") == wanted, np.frombuffer(counts, np.intc).take(at, mode="clip"), 0)

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from jumar.core.scaffold import Example, Scaffold


def examples_for(request: str, scaffold: Scaffold) -> Sequence[Example]:
    """All of the scaffold's examples, or the closest by BM25 with the best last, next to the request."""
    examples = scaffold.worked_examples
    if not 0 < scaffold.closest_examples < len(examples):
        return examples
    scores = _index(scaffold).get_scores(_words(request))
    return [examples[n] for n in scores.argsort(kind="stable")[-scaffold.closest_examples :]]


@lru_cache(maxsize=8)
def _index(scaffold: Scaffold) -> Any:
    import bm25s  # Slow to import, and most scaffolds never need it.

    index = bm25s.BM25()
    index.index([_words(example.request) for example in scaffold.worked_examples], show_progress=False)
    return index


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold()) or [text]

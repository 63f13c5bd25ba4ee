"""What can be made of a sentence from training's words alone: a dictionary, or a bag of them."""

import collections
import functools
from collections.abc import Callable, Sequence

import numpy as np

from envs.drone.relations import corpus, first_vocabulary, reading
from envs.drone.relations.queries import Query


def look_up(words: Sequence[str], tag_unknown: Callable[[str], str]) -> Query | str:
    """The sentence's query, or the reason to decline it, with a dictionary to tag its words."""
    tags, never_in_requests = _dictionary()
    found = [tags[word] if word in tags else tag_unknown(word) for word in words]
    return reading.query_or_reason(words, found, never_in_requests.isdisjoint(words))


@functools.cache
def _dictionary() -> tuple[dict[str, str], set[str]]:
    """Each training word's commonest tag, and the words that only non-requests have."""
    seen = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    in_requests: set[str] = set()
    for sentence in corpus.sentences("train"):
        for word, tag in zip(sentence.words, sentence.tags, strict=True):
            seen[word][tag] += 1
        if sentence.kind != "no_request":
            in_requests.update(sentence.words)
    tags = {word: counts.most_common(1)[0][0] for word, counts in seen.items()}
    return tags, tags.keys() - in_requests


@functools.cache
def bags(split: str, size: int | None = None) -> np.ndarray:
    """Which of training's words occur in each sentence. The last column is always set.

    `size` is a trained selector's number of inputs, which shows whether it has the older words.
    """
    known = sorted({word for sentence in corpus.sentences("train") for word in sentence.words})
    if size == len(first_vocabulary.WORDS) + 1:
        known = first_vocabulary.WORDS
    rows = [
        [word in words for word in known]
        for words in (set(s.words) for s in corpus.sentences(split))
    ]
    return np.pad(np.array(rows, np.float32), ((0, 0), (0, 1)), constant_values=1)

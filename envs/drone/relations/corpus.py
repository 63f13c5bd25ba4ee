"""Sentences made from the phrases, each with the tag of every word and with what it means."""

import dataclasses
import functools
import re
from typing import Any

import jax
import numpy as np

from envs.drone.relations import phrases, queries
from envs.drone.relations.queries import BETWEEN, NOWHERE, SIDES, Description, Query
from envs.drone.scenes import COLOURS, SHAPES
from envs.protocol import SPLITS

KINDS = (*phrases.DESCRIPTIONS, "no_request")
ANSWERABLE = KINDS[: KINDS.index("unknown")]
_SIZES = {"train": 5000, "val": 1500, "test": 1500}
_PLAIN_SHARE = 0.3
_BARE_SHARE = 0.15  # Of requests: a description and nothing else.
_EXTREMES = (*SIDES, "middle")
_PHRASE_PREFIXES = {
    "at_extreme": "at_",
    "relation": "to_",
    "more_extreme": "more_",
    "more_relation": "more_",
}
_SHARES = (2, 1, 2, 2, 3, 1.5, 1.5, 1.25, 0.25, 4.5)  # Of each kind.


@dataclasses.dataclass(frozen=True)
class Sentence:
    words: tuple[str, ...]
    tags: tuple[str, ...]  # Empty for a word that carries no meaning.
    kind: str
    query: Query
    plain: bool  # Whether it calls colours, shapes and pillars by their own names.
    bare: bool  # Whether it is a description with no verb of request, such as "the red one".


@functools.cache
def sentences(split: str) -> list[Sentence]:
    rng = np.random.default_rng(SPLITS.index(split))
    kinds = rng.choice(KINDS, _SIZES[split], p=np.divide(_SHARES, sum(_SHARES)))
    plain = rng.random(len(kinds)) < _PLAIN_SHARE
    return [
        _Writer(rng, SPLITS.index(split), is_plain).write(kind)
        for kind, is_plain in zip(kinds.tolist(), plain.tolist(), strict=True)
    ]


def stacked(asked: list[Query]) -> Query:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *asked)


def _plural(marked: str) -> str:
    word, _, tag = marked.rpartition("/")
    return f"{word}{'es' if word.endswith('x') else 's'}/{tag}"


class _Writer:
    """Fills one sentence's gaps, and notes what it put in each."""

    def __init__(self, rng: np.random.Generator, split: int, plain: bool) -> None:
        self._rng, self._split, self._plain = rng, split, plain
        self._chosen: dict[str, int] = {}

    def write(self, kind: str) -> Sentence:
        is_other = kind == "no_request"
        frame = self._pick(phrases.OTHER_SENTENCES if is_other else phrases.REQUESTS)
        described = self._pick(
            phrases.DESCRIPTIONS[self._rng.choice(ANSWERABLE) if is_other else kind]
        )
        bare = not is_other and self._rng.random() < _BARE_SHARE
        if bare:
            frame = "{}"
            if described.count("{") > 1 and self._rng.random() < 1 / 3:
                described = described.removeprefix("the ")
        if "/front" in frame:  # A request to hover in front of it names it plainly.
            described = self._pick(phrases.DESCRIPTIONS[kind := "colour"])
        if self._split == 0 and self._rng.random() < 1 / 3:
            frame = f"{self._pick([phrases.COURTESIES])} {frame}"
        text = frame.format(re.sub(r"{(\w+)}", lambda gap: self._fill(gap[1]), described))
        marked = text.split()
        if self._split == 0 and self._rng.random() < 1 / 2:
            gaps = [
                place
                for place, word in enumerate(marked)
                if "/" in word and "/non" not in marked[place - 1]
            ]
            marked.insert(
                self._rng.choice([*gaps, len(marked)]), self._rng.choice(phrases.FILLERS.split())
            )
        words, _, tags = zip(*(word.partition("/") for word in marked), strict=True)
        query = Query(
            target=self._description(""),
            relation=np.int32(self._chosen.get("relation", NOWHERE)),
            anchor=self._description("of_"),
            second_anchor=self._description("of_" if "{of_shapes}" in described else "and_"),
            is_request=np.bool(kind not in ("unknown", "no_request")),
        )
        return Sentence(words, tags, kind, query, self._plain, bare)

    def _fill(self, gap: str) -> str:
        sort = gap.rpartition("_")[2]
        if sort in ("shapes", "things"):
            return _plural(self._fill(gap.removesuffix("s")))
        if gap == "two":
            self._chosen["count"] = 2
            return gap
        if gap == "between":
            self._chosen["relation"] = BETWEEN
        if gap in phrases.WORDS:
            return self._word(gap)
        if gap in phrases.PHRASES:
            return self._pick(phrases.PHRASES[gap])
        options = {"shape": SHAPES, "extreme": _EXTREMES, "relation": SIDES}.get(sort, COLOURS)
        if gap.startswith("more_"):
            options = SIDES
        name = gap.removeprefix("at_").removeprefix("more_")
        choice = self._chosen[name] = int(self._rng.integers(len(options)))
        if sort in ("extreme", "relation"):
            prefix = _PHRASE_PREFIXES.get(gap, "")
            return self._pick(phrases.PHRASES[prefix + options[choice]])
        word = self._word(options[choice])
        return f"{word} {self._word('thing')}" if word.split("/")[0] in phrases.ADJECTIVES else word

    def _description(self, prefix: str) -> Description:
        colour, shape = np.indices(queries.any_looks().shape)
        chosen = {
            n.removeprefix(prefix): v for n, v in self._chosen.items() if n.startswith(prefix)
        }
        looks = (colour == chosen.get("colour", colour)) & (shape == chosen.get("shape", shape))
        if chosen.keys() & {"no_colour", "no_shape"}:
            looks &= (colour != chosen.get("no_colour", colour)) | (
                shape != chosen.get("no_shape", shape)
            )
        return Description(
            looks=looks & (colour != chosen.get("no_second", -1)),
            extreme=np.int32(chosen.get("extreme", chosen.get("no_extreme", NOWHERE))),
            but_extreme=np.bool("no_extreme" in chosen),
            count=np.int32(chosen.get("count", 0)),
        )

    def _word(self, tag: str) -> str:
        words = phrases.WORDS[tag][self._split].split()
        if self._plain and tag in (*COLOURS, *SHAPES, "thing"):
            words = ["pillar", "one"] if tag == "thing" else [tag]
        return f"{self._rng.choice(words)}/{tag}"

    def _pick(self, lists: Any) -> str:
        return str(self._rng.choice(lists[self._split].split("|"))).strip()

"""From a sentence's tagged words to its query. What it cannot be sure of, it declines."""

import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from envs.drone.relations import queries
from envs.drone.relations.queries import MIDDLE, NOWHERE, SIDES, Description, Query
from envs.drone.scenes import COLOURS, SHAPES

_PLACES = {side: place for place, side in enumerate(SIDES)} | {
    "front": 2,
    "behind": 3,
    "middle": MIDDLE,
}
_NOUNS = (*SHAPES, "thing")
_ARTICLES = frozenset(["the", "that", "this", "a", "an"])
_LINKS = frozenset(["is", "that's", "like", "of", "but"])
_UNREADABLE = {
    "other_colour": f"no pillar is {{}}; the colours are {', '.join(COLOURS)}",
    "other_thing": "{} is not a pillar",
    "unclear": "the selector cannot judge {}",
}
TAGS = ("", *COLOURS, *_NOUNS, *_PLACES, "not", "non", "but", *_UNREADABLE)

Tagged = list[tuple[str, str]]


class DeclinedError(ValueError):
    """The message is the reason."""


def split_words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return re.findall(r"[^\W_]+(?:'[^\W_]+)?|[^\w\s\x00-\x7f‐-‧]", text.replace("!=", " not "))


def declined() -> Query:
    """The query that nothing answers."""
    return dataclasses.replace(read([], []), is_request=np.False_)


def read(words: Sequence[str], tags: Sequence[str]) -> Query:
    """The target, then perhaps a relation and its anchor. A relation may also open the sentence."""
    for word, tag in zip(words, tags, strict=True):
        if tag in _UNREADABLE:
            raise DeclinedError(_UNREADABLE[tag].format(repr(word)))
    tagged = list(zip(words, tags, strict=True))
    links = [place for place in range(len(tags)) if _is_relation(words, tags, place)]
    if not links:
        return _query(tagged, NOWHERE, [])
    before, (word, tag), after = tagged[: links[0]], tagged[links[0]], tagged[links[0] + 1 :]
    after = after[_PLACES.get(after[0][1]) == _PLACES[tag] :]  # As in "further back than".
    if not any(tag in (*_NOUNS, *COLOURS) for _, tag in before):
        if (
            tag == "front"
            and before
            and not _ARTICLES & {*words[links[0] + 1 + _phrase_end(after) :]} - {"that"}
        ):
            return read(*zip(*after, strict=True))  # To hover in front of a pillar is to fly to it.
        before, after = before + after[_phrase_end(after) :], after[: _phrase_end(after)]
        if not any(tag for _, tag in before):
            raise DeclinedError(
                f"{word!r} here names a place, and the drone flies only to a pillar"
            )
    rest = [word for word, _ in after], [tag for _, tag in after]
    if any(_is_relation(rest[0], rest[1], place) for place in range(len(after))):
        raise DeclinedError("the selector reads only one relation in a sentence")
    if "not" in [tag for _, tag in before if tag not in ("", "far")][-1:]:
        raise DeclinedError("the selector cannot read a negated relation")
    return _query(before, _PLACES[tag], after)


def _is_relation(words: Sequence[str], tags: Sequence[str], place: int) -> bool:
    """A word of place that a later pillar follows, and that does not just describe that pillar."""
    later = [at for at in range(place + 1, len(tags)) if tags[at] in (*_NOUNS, *COLOURS)]
    if tags[place] not in _PLACES or not later:
        return False
    if words[place].endswith("most") or {"not", "non", "but"} & {*tags[place + 1 : later[0]]}:
        return False
    if not {"of", "than", *_ARTICLES} & set(words[place + 1 : later[0]]):
        return tags[place] == "behind"
    if tags[place] in ("near", "far", "middle"):
        if "than" in words[place + 1 : later[0]] and tags[place] != "middle":
            return True
        if not any(tag in _PLACES for tag in tags[place + 1 : later[0]]):
            raise DeclinedError(f"the selector cannot judge {words[place]!r} from another pillar")
        return False
    return True


def _query(target: Tagged, relation: int, anchor: Tagged) -> Query:
    return Query(
        target=_description(target),
        relation=np.int32(relation),
        anchor=_description(anchor),
        is_request=np.True_,
    )


def _description(tagged: Tagged) -> Description:
    """A negation reaches to the end of the phrase that follows it, and "non" to the next word."""
    wanted: Tagged = []
    looks, unwanted_places = queries.any_looks(), set()
    while tagged:
        (word, tag), tagged = tagged[0], tagged[1:]
        if tag not in ("not", "non"):
            wanted.append((word, tag))
            continue
        end = 1 if tag == "non" else _phrase_end(tagged)
        joined = {"and", "or", "is"} & {word for word, _ in tagged[:end]}
        negated, tagged = [tag for _, tag in tagged[:end]], tagged[end:]
        mixed = joined and {*negated} & {*COLOURS} and {*negated} & {*SHAPES}
        if mixed or (tagged and tagged[0][0] == "or" and _named(tagged)):
            raise DeclinedError(f"the selector cannot tell how far {word!r} reaches")
        unwanted_places |= _extremes(negated)
        if {*negated} & {*COLOURS, *SHAPES}:
            looks &= ~_looks(negated)
            if _extremes(negated):
                raise DeclinedError("the selector cannot negate a place and a look at once")
        elif not _extremes(negated) and not (tagged and tagged[0][1] == "not"):
            raise DeclinedError(f"the selector cannot tell what {word!r} rules out")
    tags = [tag for _, tag in wanted]
    places = _extremes(tags) | unwanted_places
    if (
        _names_another(wanted)
        or len(places) > 1
        or len({*tags} & {*COLOURS}) > 1
        or {*SHAPES} <= {*tags}
    ):
        raise DeclinedError("the sentence speaks of more than one pillar")
    return Description(
        looks=looks & _looks(tags),
        extreme=np.int32(min(places, default=NOWHERE)),
        but_extreme=np.bool(bool(unwanted_places)),
    )


def _looks(tags: list[str]) -> np.ndarray:
    colours, shapes = (np.isin(names, tags) for names in (COLOURS, SHAPES))
    return np.outer(colours | ~colours.any(), shapes | ~shapes.any())


def _extremes(tags: list[str]) -> set[int]:
    """In "the far left", only the side counts."""
    marked = [*filter(None, tags), ""]
    return {
        _PLACES[tag]
        for tag, then in itertools.pairwise(marked)
        if tag in _PLACES and not (tag == "far" and then in ("left", "right"))
    }


def _named(tagged: Tagged) -> bool:
    return any(tag in (*COLOURS, *SHAPES) for _, tag in tagged)


def _names_another(tagged: Tagged) -> bool:
    """As "the one with the red box on its left" does, and "the one that is a box" does not."""
    between: set[str] | None = None  # The words since the last noun.
    for word, tag in tagged:
        if _named([(word, tag)]) and between and between & _ARTICLES and not between & _LINKS:
            return True
        if tag in _NOUNS:
            between = set()
        elif between is not None:
            between.add(word)
    return False


def _phrase_end(tagged: Tagged) -> int:
    """Past the first run of nouns, or else at a word that starts another phrase."""
    tags = [tag for _, tag in tagged]
    for place, tag in enumerate(tags):
        if tag in ("not", "but") or (place and tags[place - 1] in _NOUNS and tag not in _NOUNS):
            return place
    return len(tags)

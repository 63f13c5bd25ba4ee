"""From a sentence's tagged words to its query. What it cannot be sure of, it declines.

All syntax is read by written rules, here and in `forms`. docs/relations.md lists them.
"""

import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from envs.drone.relations import forms, queries
from envs.drone.relations.forms import ARTICLES, COUNTS, NOUNS, OPENERS, OTHERS, Tagged
from envs.drone.relations.queries import BETWEEN, MIDDLE, NOWHERE, SIDES, Description, Query
from envs.drone.scenes import COLOURS, SHAPES

_PLACES = {side: place for place, side in enumerate(SIDES)} | {
    "front": 2,
    "behind": 3,
    "middle": MIDDLE,
}
_PILLAR_TAGS = (*NOUNS, *COLOURS)
_LINKS = frozenset(["is", "that's", "like", "of", "but"])
_UNREADABLE = {
    "other_colour": f"no pillar is {{}}; the colours are {', '.join(COLOURS)}",
    "other_thing": "{} is not a pillar",
    "unclear": "the selector cannot judge {}",
}
TAGS = ("", *COLOURS, *NOUNS, *_PLACES, "not", "non", "but", *_UNREADABLE)

_BEFORE_COUNTS = frozenset("the these those other all of between".split())
_WHOLE_SCENE = frozenset("room scene group row view image picture camera drone start".split())
_DISTANCE_STEMS = ("near", "clos", "far", "fur", "rear")
_FIXED_TAGS = {
    **dict.fromkeys([*COUNTS, *OTHERS - {"other"}, "than", "of", "and", "more"], ""),
    **dict.fromkeys(["less", "least", "equally", "without", "unlike"], "unclear"),
    **dict.fromkeys(["not", "isn't", "isnt", "aren't", "doesn't"], "not"),
    "between": "middle",
}
"""Words of grammar, whose tags are not left to a tagger."""


class DeclinedError(ValueError):
    """The message is the reason."""


def split_words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    text = text.replace("!=", " not ").replace("&", " and ")
    return re.findall(r"[^\W_]+(?:'[^\W_]+)?|[^\w\s\x00-\x7f‐-‧]", text)


def declined() -> Query:
    """The query that nothing answers."""
    return dataclasses.replace(read([], []), is_request=np.False_)


def read(words: Sequence[str], tags: Sequence[str], sounds_like_request: bool = True) -> Query:
    """The target, then perhaps a relation and its anchors. A relation may also open the sentence.

    `sounds_like_request` is the tagger's opinion. It counts unless the sentence's form decides.
    """
    tagged = [(word, _FIXED_TAGS.get(word, tag)) for word, tag in zip(words, tags, strict=True)]
    if _words(tagged[:2]) == ["why", "not"]:
        tagged = tagged[2:]
    form = forms.form(tagged)
    if form == "no_request" or not (sounds_like_request or form == "description"):
        raise DeclinedError("the sentence is not a request to fly to a pillar")
    _check_words(tagged)
    if form != "description":
        _check_not_a_direction(tagged)
    return _query(_without_than_the_others(tagged))


def _check_words(tagged: Tagged) -> None:
    for (before, _), (word, tag) in itertools.pairwise([("", ""), *tagged]):
        if tag in _UNREADABLE:
            raise DeclinedError(_UNREADABLE[tag].format(repr(word)))
        compares = tag in ("near", "far") and word.endswith(("er", "est"))
        if compares and not word.startswith(_DISTANCE_STEMS):  # A tagger takes "longer" for far.
            raise DeclinedError(_UNREADABLE["unclear"].format(repr(word)))
        if (before, word) == ("instead", "of"):
            raise DeclinedError(_UNREADABLE["unclear"].format("'instead of'"))
        if word in COUNTS and word != "both" and before not in _BEFORE_COUNTS:
            raise DeclinedError(f"the selector cannot tell what {word!r} counts")


def _check_not_a_direction(tagged: Tagged) -> None:
    """As "fly further left" is, and "fly to the one further left" is not."""
    if _has_pillar(tagged) or OPENERS & {*_words(tagged)}:
        return
    for word, tag in tagged:
        if tag in _PLACES and not word.endswith(("est", "most")):
            raise _names_a_place(word)


def _names_a_place(word: str) -> DeclinedError:
    return DeclinedError(f"{word!r} here names a place, and the drone flies only to a pillar")


def _without_than_the_others(tagged: Tagged) -> Tagged:
    """Makes "the box nearer than the other box" into "the box nearer"."""
    if "than" not in _words(tagged):
        return tagged
    than = _words(tagged).index("than")
    before, after = tagged[:than], tagged[than + 1 :]
    adds_nothing = {tag for word, tag in after if word != "other"} <= {"", "thing", *_tags(before)}
    return before if OTHERS & {*_words(after[:3])} and adds_nothing else tagged


def _query(tagged: Tagged) -> Query:
    links = [place for place in range(len(tagged)) if _is_relation(tagged, place)]
    if not links:
        return _request(_description(tagged))
    before, (word, tag), after = tagged[: links[0]], tagged[links[0]], tagged[links[0] + 1 :]
    if after and _PLACES.get(after[0][1]) == _PLACES[tag] != MIDDLE:  # "further back than"
        after = after[1:]
    if not _has_pillar(before):
        end = _phrase_end(after)
        if tag == "front" and before and not ARTICLES & {*_words(after[end:])} - {"that"}:
            return _query(after)  # To hover in front of a pillar is to fly to it.
        if tag == "middle" and "and" in _words(after[: end + 1]):
            second = _words(after).index("and")
            end = second + _phrase_end(after[second:])
        before, after = before + after[end:], after[:end]
        if not any(_tags(before)) or (tag == "middle" and _extremes(_tags(before))):
            raise _names_a_place(word)
    if any(_is_relation(after, place) for place in range(len(after))):
        raise DeclinedError("the selector reads only one relation in a sentence")
    if "not" in [tag for tag in _tags(before) if tag not in ("", "far")][-1:]:
        raise DeclinedError("the selector cannot read a negated relation")
    target = _description(_without_degree(before, tag))
    if tag == "middle":
        return _request(target, BETWEEN, *_two_anchors(after))
    if "than" in _words(_before_pillar(after)):
        after = [pair for pair in after if pair[0] != "than"]
    return _request(target, _PLACES[tag], _description(after))


def _is_relation(tagged: Tagged, place: int) -> bool:
    """A word of place that a later pillar follows, and that does not just describe that pillar."""
    (word, tag), rest = tagged[place], tagged[place + 1 :]
    if word == "between":
        return True
    if tag not in _PLACES or word.endswith("most"):
        return False
    if not _has_pillar(rest):
        _check_no_unknown_anchor(word, tag, rest)
        return False
    gap = _before_pillar(rest)
    if {"not", "non", "but"} & {*_tags(gap)}:
        return False
    if not {"of", "than", *ARTICLES} & {*_words(gap)}:
        return tag == "behind"
    if tag == "middle" and "of" in _words(gap) and _has_pillar(tagged[:place]):
        return _is_group(rest) and not {"three", "3", "all"} & {*_words(gap)}  # "In the middle of".
    if _picks_from_group(tagged, place):
        return False
    if tag not in ("near", "far", "middle"):
        return True
    degree = itertools.takewhile(lambda pair: pair[0] != "than", gap)
    if tag == "far" and any(side in ("left", "right") for _, side in degree):
        return False  # In "further left than", the side is the relation.
    if "than" in _words(gap) and tag != "middle":
        return True
    if not _extremes(_tags(gap)):
        raise DeclinedError(f"the selector cannot judge {word!r} from another pillar")
    return False


def _check_no_unknown_anchor(word: str, tag: str, rest: Tagged) -> None:
    """Without this, "the box behind the gizmo" would be read as "the box behind"."""
    follows = _words(rest)
    if follows[:1] == ["of"] or (follows[:1] in (["to"], ["from"]) and not any(_tags(rest))):
        follows = follows[1:]
    elif tag != "behind":
        return
    known = {*_WHOLE_SCENE, *COUNTS, *OTHERS} & {*follows[:3]}
    behind_us = tag == "behind" and follows[:1] in (["you"], ["me"], ["us"])
    if behind_us or (follows and follows[0] in (*ARTICLES, "it") and not known):
        raise DeclinedError(f"the selector cannot tell which pillar {word!r} refers to")


def _picks_from_group(tagged: Tagged, place: int) -> bool:
    """As in "the nearer of the two boxes". "The one left of the two boxes" is a relation."""
    before, (_, tag), rest = tagged[:place], tagged[place], tagged[place + 1 :]
    lead = list(itertools.takewhile(lambda pair: pair[0] != "of", rest))
    if _has_pillar(lead) or "than" in _words(lead) or not _is_group(rest[len(lead) :]):
        return False
    if tag in ("near", "far", "middle"):
        return True
    compared = {"far"} & {*_tags(before)} or "more" in _words(before)
    return not _has_pillar(before) and bool(compared or _words(before) == ["the"])


def _is_group(tagged: Tagged) -> bool:
    plural = any(word in COUNTS or (tag in NOUNS and word[-1] == "s") for word, tag in tagged)
    return plural or len(_listed(tagged)) > 1


def _listed(tagged: Tagged) -> list[Tagged]:
    """The pillars that "and" joins. An "and" that no tagged word follows joins none."""
    for place, word in enumerate(_words(tagged)):
        if word == "and" and any(_tags(tagged[place:])):
            return [tagged[:place], *_listed(tagged[place + 1 :])]
    return [tagged]


def _two_anchors(tagged: Tagged) -> tuple[Description, Description]:
    """Of "between": two pillars, or a group such as "the boxes" that holds both."""
    words = _words(tagged)
    tagged = [(word, tag) for word, tag in tagged if word not in (*COUNTS, "other")]
    parts = _listed(tagged)
    if len(parts) == 2 and all(any(_tags(part)) for part in parts):
        return _description(parts[0]), _description(parts[1])
    any_two = {*words[:3]} & {*OTHERS, *COUNTS} or not {*words} - {"please"}
    if len(parts) == 1 and (_is_group(tagged) or (any_two and not any(_tags(tagged)))):
        return _description(tagged), _description(tagged)
    raise DeclinedError("the selector cannot tell which two pillars the target is between")


def _without_degree(tagged: Tagged, side: str) -> Tagged:
    """The target's words, less the "further" of "the box further left than the red one"."""
    marked = [place for place, tag in enumerate(_tags(tagged)) if tag]
    rest, last = tagged[: marked[-1]], tagged[marked[-1]][1]
    return rest if side in ("left", "right") and last == "far" and _has_pillar(rest) else tagged


def _request(target: Description, relation: int = NOWHERE, *anchors: Description) -> Query:
    anchor, second_anchor, *_ = *anchors, _description([]), _description([])
    return Query(
        target=target,
        relation=np.int32(relation),
        anchor=anchor,
        second_anchor=second_anchor,
        is_request=np.True_,
    )


def _description(tagged: Tagged) -> Description:
    """A negation reaches to the end of the phrase that follows it, and "non" to the next word."""
    for (_, before), (word, _) in itertools.pairwise([("", ""), *tagged]):
        if word == "than" and before != "not":
            raise DeclinedError("the selector cannot tell what 'than' compares")
    tagged, looks = _without_named_pair(tagged)
    wanted: Tagged = []
    unwanted_places = set()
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
        count=np.int32(_count(wanted) if places else 0),
    )


def _without_named_pair(tagged: Tagged) -> tuple[Tagged, np.ndarray]:
    """Splits "the nearer of the red box and the blue one" into "the nearer" and the two's looks."""
    words = _words(tagged)
    start = words.index("of") if "of" in words else len(words)
    parts = _listed(tagged[start:])
    if len(parts) < 2 or not _extremes(_tags(tagged[:start])) or not all(map(_named, parts)):
        return tagged, queries.any_looks()
    members = [_description(part) for part in parts]
    if any(member.extreme != NOWHERE for member in members):
        raise DeclinedError("the selector reads only one comparison in a sentence")
    return tagged[:start], np.any([member.looks for member in members], axis=0)


def _count(tagged: Tagged) -> int:
    """The number in "the nearer of the two boxes". In "the red one of the two", it counts more."""
    for place, word in enumerate(_words(tagged)):
        if word in COUNTS and not _named(tagged[:place]):
            return COUNTS[word]
    return 0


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


def _words(tagged: Tagged) -> list[str]:
    return [word for word, _ in tagged]


def _tags(tagged: Tagged) -> list[str]:
    return [tag for _, tag in tagged]


def _has_pillar(tagged: Tagged) -> bool:
    return any(tag in _PILLAR_TAGS for _, tag in tagged)


def _before_pillar(tagged: Tagged) -> Tagged:
    return list(itertools.takewhile(lambda pair: pair[1] not in _PILLAR_TAGS, tagged))


def _named(tagged: Tagged) -> bool:
    return any(tag in (*COLOURS, *SHAPES) for _, tag in tagged)


def _names_another(tagged: Tagged) -> bool:
    """As "the one with the red box on its left" does, and "the one that is a box" does not."""
    between: set[str] | None = None  # The words since the last noun.
    for (word, tag), (following, _) in itertools.pairwise([*tagged, ("", "")]):
        is_attribute = following in ("colour", "color", "shape")  # "The box with the red colour".
        is_new = between and between & ARTICLES and not between & _LINKS
        if _named([(word, tag)]) and is_new and not is_attribute:
            return True
        if tag in NOUNS:
            between = set()
        elif between is not None:
            between.add(word)
    return False


def _phrase_end(tagged: Tagged) -> int:
    """Past the first run of nouns, or else at a word that starts another phrase."""
    tags = [tag for _, tag in tagged]
    for place, tag in enumerate(tags):
        if tag in ("not", "but") or (place and tags[place - 1] in NOUNS and tag not in NOUNS):
            return place
    return len(tags)


def query_or_reason(words: Sequence[str], tags: Sequence[str], is_request: bool) -> Query | str:
    try:
        return read(words, tags, is_request)
    except DeclinedError as error:
        return str(error)

"""Whether a sentence's form alone shows that it is a request, or that it is none."""

import itertools
from typing import Literal

from envs.drone.scenes import SHAPES

Tagged = list[tuple[str, str]]
"""Each word with its tag, which is empty if it carries no meaning."""

NOUNS = (*SHAPES, "thing")
ARTICLES = frozenset("the that this a an".split())
OPENERS = ARTICLES | {"any", "some", "anything", "whichever", "whatever"}
COUNTS = {"two": 2, "2": 2, "both": 2, "three": 3, "3": 3, "four": 4, "4": 4}
OTHERS = frozenset("other others rest them".split())

_COURTESIES = frozenset("please thanks thank ok okay hey hi now well yes um just only".split())
_LEAD_INS = frozenset("and so then drone listen hello".split())
_SHADES = frozenset("bright dark light pale deep shiny".split())
_VERBS = frozenset("is isn't are aren't was wasn't were has have had".split())
_QUESTION_WORDS = frozenset(
    "what where which who whose why how is isn't are was were does did has".split()
)
_AUXILIARIES = frozenset("do must should shall may can will better".split())
_PROHIBITIONS = frozenset("never no cannot dont avoid forbidden prohibited".split())
_NO_VERBS = frozenset("as towards across plus its".split())  # Although they end in "s".
_NOT_TOWARDS = frozenset("from of around above under into off".split())
_GOAL_WORDS = frozenset("target goal destination aim want go fly head approach visit".split())
_JOINING_WORDS = frozenset(
    """of than to on in at from with and or but which that's more most these those all like
    me my you your us drone start pair here there over away off side hand slightly midway halfway
    shape shaped colour color coloured colored painted placed located situated positioned
    sandwiched""".split()
).union(OPENERS, COUNTS, OTHERS, _SHADES, _VERBS)


def form(tagged: Tagged) -> Literal["description", "no_request", "unknown"]:
    """A "description", as in "the box that is red", is a request. "The box is red" is none."""
    tagged = [(word, tag) for word, tag in tagged if word not in _COURTESIES]
    tagged = list(itertools.dropwhile(lambda pair: pair[0] in _LEAD_INS, tagged))
    if not any(tag for _, tag in tagged):
        return "unknown"
    words = [word for word, _ in tagged]
    if _is_question(words) or _is_prohibition(words) or _leads_elsewhere(tagged):
        return "no_request"
    if _is_statement(tagged):
        return "unknown" if _GOAL_WORDS & {*words} else "no_request"
    return "description" if _is_description(tagged) else "unknown"


def _is_question(words: list[str]) -> bool:
    """But for a suggestion, such as "why don't you" and "what about"."""
    if words[1:2] in (["don't"], ["not"], ["about"]):
        return False
    if words[:2] in (["do", "you"], ["have", "you"]):
        return not {"mind", "can", "could"} & {*words}
    return words[0].removesuffix("'s") in _QUESTION_WORDS


def _is_prohibition(words: list[str]) -> bool:
    """A negated verb, but for "why don't you", "if you don't mind" and "that doesn't"."""
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        negates = (
            word in _PROHIBITIONS
            or (word == "stop" and after.endswith("ing"))
            or (word.endswith("n't") and word not in _VERBS)
            or (word == "not" and before in _AUXILIARIES)
        )
        if negates and before not in ("why", "that", "which") and after != "mind":
            return True
    return False


def _leads_elsewhere(tagged: Tagged) -> bool:
    """As in "back away from the box", where the pillar is not the destination."""
    lead = list(itertools.takewhile(lambda pair: not (pair[1] or pair[0] in ARTICLES), tagged))
    return len(lead) > 1 and lead[-1][0] in _NOT_TOWARDS


def _is_statement(tagged: Tagged) -> bool:
    """A description, and then a verb outside any clause with "that" or "which"."""
    if tagged[0][0] in ("that's", "there's"):
        return True
    in_clause = tagged[0][0] in ("whichever", "whatever")
    for place, (word, tag) in enumerate(tagged):
        known = bool(tag) or word in _JOINING_WORDS
        after_noun = place > 0 and tagged[place - 1][1] in NOUNS
        ends_like_verb = word.endswith("s") and not known and word not in _NO_VERBS
        if word in _VERBS or (after_noun and ends_like_verb):  # As in "the box stands".
            if not in_clause:
                return tagged[0][0] != "you"  # "You have to visit the box" is a request.
            in_clause = "and" in (later for later, _ in tagged[place:])  # "... and is red"
        elif word in ("that", "which") and place > 0:
            in_clause = True
        elif not known and not in_clause:
            return False
    return False


def _is_description(tagged: Tagged) -> bool:
    """Only tagged and joining words, adjectives ("the shiny box") and participles ("standing")."""
    (first, first_tag), in_clause = tagged[0], False
    if first_tag == "not":  # A tagger may take "avoid" for a negation.
        if first not in ("not", "neither") or tagged[1:2] == [("to", "")]:
            return False
    elif not first_tag and first not in (*OPENERS, *_SHADES, "of", "to", "more", "most"):
        return False
    last_tagged = max(place for place, (_, tag) in enumerate(tagged) if tag)
    for place, ((before, before_tag), (word, tag)) in enumerate(itertools.pairwise(tagged), 1):
        in_clause |= word in ("that", "which", "that's")
        if before_tag in NOUNS and word in ("the", "a", "an") and place == 1:
            return False  # A verb that was taken for a noun, as in "post the box".
        is_plain = word.removesuffix("s") in ("one", "pillar", "thing", "object")
        if tag == "thing" and before_tag in NOUNS and place == last_tagged and not is_plain:
            return False  # Another such verb, as in "the box stands".
        if tag or word in _JOINING_WORDS:
            continue
        if place > last_tagged:
            return False
        is_adjective = before in OPENERS and bool(tagged[place + 1][1])
        if not (is_adjective or in_clause or word.endswith("ing")):
            return False
    return True

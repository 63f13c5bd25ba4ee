"""The sentences that name a target, and the test of whether a user's sentence can be trusted."""

import dataclasses
import itertools
import re
import unicodedata

import numpy as np
from jaxtyping import Float

from envs.drone.scenes import COLOURS, SHAPES

PHRASINGS = (
    "go to the {} {}",
    "fly to the {} {}",
    "approach the {} {}",
    "head for the {} {}",
    "move toward the {} {} and stop",
    "hover in front of the {} {}",
)
VOCABULARY = (*COLOURS, *SHAPES, *sorted(set(" ".join(PHRASINGS).split()) - {"{}"}))
MAX_CHARACTERS = 1000

_SHAPE_WORDS = {
    **dict.fromkeys("box cube cuboid block crate square rectangular".split(), "box"),
    **dict.fromkeys("cylinder cylindrical tube barrel round".split(), "cylinder"),
}
_THINGS = frozenset([*COLOURS, *SHAPES, *"pillar column post pole tower object thing one".split()])
_NEGATIONS = frozenset(
    """not no non never neither nor dont doesnt cant cannot wont isnt shouldnt mustnt avoid except
    without away ignore skip instead other rather""".split()
)
_NEGATING_PHRASES = re.compile(rf"\b(stop (\w+ing|the)|but (the |a )?({'|'.join(COLOURS)}))\b")
_NEGATING_SIGNS = re.compile("!=|[≠¬❌❎✗✘🚫⛔]")
# Set phrases whose words would change the meaning if they stood alone, and words that merely join
# a thing to its colour.
_IDIOMS = re.compile(
    r"\b(if you (dont|do not|wouldnt|would not) mind|(would|do) you mind|why (dont you|not)"
    r"|(not|no|isnt) (too much |any )?(trouble|bother)|no (rush|hurry|worries|pressure)"
    r"|(right|straight) away|right now|all right|in advance|by all means|any chance|over(?= to)"
    r"|(make your|by the|all the) way|(a|one) (second|moment|more thing)"
    r"|(that|which) is|thats|colou?r(ed)?)\b"
)
# Any other word might change the meaning ("behind", "left", "purple"), and is refused.
_HARMLESS = frozenset(
    """a able actually afternoon again ahead alright also am an anyway appreciate appreciated
    appreciation are as asap ask assist assistance assistant at awesome be been beg boss bother
    brill brilliant bring buddy bunch but by bye can captain care carefully champ chance cheers
    close column come convenience convenient cool could darling day dear destination direction
    directly do doing drive drone earliest effort enough er eternally evening ever everyone
    excellent excuse fantastic fast favor favour feel finally find fine first flew flying folks free
    friend gently get glad goal going good goodbye gracias gracious grateful gratefully great
    greetings happy have heading heaps hello help helpful here hey hi hiya hmm hold honestly hope
    hoping hovering howdy humbly i id if ill im immediately indeed is it itd its job just kind
    kindly let lets like little loads look lot love lovely madam make many mate may maybe me merci
    might million minute mission moment morning most moving much my navigate near need nice nicely
    now object oblige obliged obliging oh ok okay on once one onward pal pardon park patience
    perfect perhaps pillar pilot please pleased pls plz pole politely possibility possible possibly
    post pretty proceed quadcopter quadrotor quick quickly reach ready really reckon request robot
    safely sec shall should simply sir slowly so soon sorry stay steer straight super suppose sure
    ta take target task team terribly thank thanks that thatd thats then there thing think this thx
    time today ton too towards tower travel trouble truly try uh um up us very visit wait want was
    we wed welcome well went were when whenever whether which will willing wish wonder wonderful
    wondering would ya yes yo you youd youll your youre yourself""".split()
)


class UntrustedSentenceError(ValueError):
    """The sentence does not plainly name one target."""


@dataclasses.dataclass(frozen=True)
class Request:
    """A sentence's words, and the colour and shape (if any) that they name."""

    words: Float[np.ndarray, " vocabulary"]
    colour: str
    shape: str | None


def bag_of_words(words: list[str]) -> Float[np.ndarray, " vocabulary"]:
    """Marks which words of the vocabulary occur."""
    return np.isin(VOCABULARY, words).astype(np.float32)


def sentence(phrasing: int, colour: int, shape: int) -> str:
    return PHRASINGS[phrasing].format(COLOURS[colour], SHAPES[shape])


def all_sentences() -> Float[np.ndarray, "phrasings colours shapes vocabulary"]:
    """Every sentence that the task can give, as bags of words."""
    counts = (len(PHRASINGS), len(COLOURS), len(SHAPES))
    bags = [bag_of_words(sentence(*index).split()) for index in np.ndindex(counts)]
    return np.reshape(bags, (*counts, -1))


def read(text: str) -> Request:
    """Reads a user's sentence, refusing any that a bag of words could misread."""
    if len(text) > MAX_CHARACTERS:
        raise UntrustedSentenceError(f"the sentence is longer than {MAX_CHARACTERS} characters")
    text = _NEGATING_SIGNS.sub(" not ", unicodedata.normalize("NFKC", text).casefold())
    text = " ".join(re.findall(r"[^\W_]+", re.sub("['’`]", "", text)))
    words = _IDIOMS.sub(" ", text).split()
    words = [_SHAPE_WORDS.get(word, word) for word in words]
    colours = [colour for colour in COLOURS if colour in words]
    shapes = [shape for shape in SHAPES if shape in words]
    negations = [word for word in words if word in _NEGATIONS]
    negations += [match[0] for match in _NEGATING_PHRASES.finditer(text)]
    unknown = [word for word in words if word not in _HARMLESS and word not in VOCABULARY]
    if negations:
        raise UntrustedSentenceError(f"the selector cannot read a negation ({negations[0]!r})")
    if not colours:
        raise UntrustedSentenceError(f"the sentence names no known colour ({', '.join(COLOURS)})")
    for kind, named in (("colour", colours), ("shape", shapes)):
        if len(named) > 1:
            raise UntrustedSentenceError(
                f"the sentence names more than one {kind} ({', '.join(named)})"
            )
    # "The pillar near the red box" speaks of two things, and means the one with no colour.
    things = [is_thing for is_thing, _ in itertools.groupby(word in _THINGS for word in words)]
    if sum(things) > 1 and not unknown:
        raise UntrustedSentenceError("the sentence speaks of more than one thing")
    if unknown:
        raise UntrustedSentenceError(
            f"the selector does not know the word {unknown[0]!r}, which may change the meaning"
        )
    return Request(bag_of_words(words), colours[0], shapes[0] if shapes else None)

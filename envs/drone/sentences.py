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
_THINGS = frozenset([*SHAPES, *"pillar column post pole tower object thing one".split()])
_NEGATIONS = frozenset(
    """not no non never neither nor dont doesnt cant cannot wont isnt shouldnt mustnt avoid except
    without away ignore skip instead other but rather""".split()
)
# Set phrases whose words would change the meaning if they stood alone.
_IDIOMS = re.compile(
    r"\b(if (you (dont|do not|wouldnt|would not) mind|its not too much trouble"
    r"|it is not too much trouble|it isnt too much trouble)|no (rush|hurry|worries)"
    r"|right (away|now)|straight away|all right|in advance|by all means|sorry but)\b"
)
# Any other word might change the meaning ("behind", "left", "purple"), and is refused.
_HARMLESS = frozenset(
    """a ahead alright also am an any appreciate appreciated as asap ask at awesome be beg bother
    bring brilliant buddy by can care carefully chance cheers close color colored colour coloured
    column come convenience convenient could dear destination direction directly do drive drone
    earliest enough er excuse fast favor favour find fine flying friend gently get glad goal going
    good grateful gratefully great greetings happy have heading hello help here hey hi hold hope
    hovering i id if ill im immediately is it its just kind kindly let lets like little look lot
    love lovely madam make many mate may maybe me might mind moment morning afternoon evening most
    moving much my navigate near need nice nicely now object obliged oh ok okay on once one onward
    over pal pardon park perhaps pillar please pleased pls plz pole possible possibly post pretty
    proceed quadcopter quadrotor quick quickly reach ready really request robot safely second shall
    should simply sir slowly so soon sorry stay steer straight sure take target terribly thank
    thanks that then there thing this thx time today too towards tower travel trouble try uh um up
    us very visit wait want was way we well when whenever whether which will wish wonder wonderful
    wondering would ya yes you youd your youre yourself""".split()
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
    text = re.sub("['’`]", "", unicodedata.normalize("NFKC", text).casefold())
    words = _IDIOMS.sub(" ", " ".join(re.findall(r"[^\W_]+", text))).split()
    words = [_SHAPE_WORDS.get(word, word) for word in words]
    colours = [colour for colour in COLOURS if colour in words]
    shapes = [shape for shape in SHAPES if shape in words]
    negations = [word for word in words if word in _NEGATIONS]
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

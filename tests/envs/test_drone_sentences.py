import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from envs.drone import scenes, sentences

BEFORE = [
    "Sorry to bother you, but do you think you could ",
    "One moment. If it's no trouble, why don't you ",
    "When you have a minute, feel free to ",
    "",
    "Please, ",
    "Hey drone! Could you kindly ",
    "Would you be so kind as to ",
    "I’d like you to ",
]
AFTER = [
    ", if that's okay. Thanks a bunch, have a nice day 🙏",
    "",
    ".",
    "!!!",
    ", please",
    " if you don't mind. Thanks a lot!",
    " right now, thank you very much",
]


@given(
    st.integers(0, len(sentences.PHRASINGS) - 1),
    st.integers(0, 3),
    st.integers(0, 1),
    st.sampled_from(BEFORE),
    st.sampled_from(AFTER),
    st.sampled_from([str.upper, str.title, str]),
)
def test_case_punctuation_and_filler_do_not_matter(phrasing, colour, shape, before, after, case):
    request = sentences.read(case(before + sentences.sentence(phrasing, colour, shape) + after))
    assert (request.colour, request.shape) == (scenes.COLOURS[colour], scenes.SHAPES[shape])
    assert np.all(request.words >= sentences.all_sentences()[phrasing, colour, shape])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no known colour"),
        ("go to the purple box", "no known colour"),
        ("go to the bored box", "no known colour"),
        ("go to the red or blue box", "more than one colour"),
        ("the red box or cylinder", "more than one shape"),
        ("Don't go to the red box", "negation"),
        ("don’t go to the red box", "negation"),
        ("go to the pillar that is NOT red", "negation"),
        ("anything but the red box", "negation"),
        ("fly away from the red box", "negation"),
        ("go to the non-red box", "negation"),
        ("go to the pillar next to the red box", "'next'"),
        ("go to the pillar near the red box", "more than one thing"),
        ("go to the box by the red pillar", "more than one thing"),
        ("go to the box by the red", "more than one thing"),
        ("the pillar in front of the red", "more than one thing"),
        ("Stop flying to the red box", "negation"),
        ("the pillar != red", "negation"),
        ("Stop! The red box!", "negation"),
        ("Mind the red box", "'mind'"),
        ("the red box is in the way", "'way'"),
        ("fly over the red box", "'over'"),
        ("go behind the red box", "'behind'"),
        ("go to the red sphere", "'sphere'"),
        ("red " * 300, "longer than"),
    ],
)
def test_untrustworthy_sentences_are_refused_with_the_reason(text, reason):
    with pytest.raises(sentences.UntrustedSentenceError, match=reason):
        sentences.read(text)


@pytest.mark.parametrize(
    ("text", "shape"),
    [("the green one", None), ("the green square pillar", "box"), ("the box that is green", "box")],
)
def test_the_shape_may_be_left_out_or_put_otherwise(text, shape):
    assert (sentences.read(text).colour, sentences.read(text).shape) == ("green", shape)

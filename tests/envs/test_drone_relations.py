import contextlib
import itertools

import jax
import numpy as np
import pytest

from envs.drone import camera, scenes
from envs.drone.relations import corpus, phrases, queries, reading
from envs.drone.relations.task import RelationsEnv
from envs.protocol import split_key

KEY = split_key("val", 0)
# From the left: a far red box, a near blue cylinder and a green box between them in depth.
PILLARS = queries.Pillars(
    present=np.array([True, True, True, False]),
    shape=np.array([0, 1, 0, 0]),
    offset=np.array([[5.8, 1.8], [4.1, 0.1], [4.8, -1.5], [0, 0]]),
)
TAGS = {tag: tag for tag in reading.TAGS} | {
    **dict.fromkeys(["one", "ones", "pillar", "pillars"], "thing"),
    **dict.fromkeys(["neither", "nor"], "not"),
    "leftmost": "left",
    "rightmost": "right",
    "nearest": "near",
    "farthest": "far",
    **dict.fromkeys(["nearer", "closer"], "near"),
    **dict.fromkeys(["farther", "further", "longer"], "far"),
    "boxes": "box",
    "cylinders": "cylinder",
    "purple": "other_colour",
}


answers = jax.jit(queries.answers)


def read(text, sounds_like_request=True):
    words = reading.split_words(text)
    return reading.read(words, [TAGS.get(word, "") for word in words], sounds_like_request)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Go to the RED one!", "red"),
        ("the cylinder", "blue"),
        ("the box", "red green"),
        ("the yellow pillar", ""),
        ("the red cylinder", ""),
        ("the box that is not red", "green"),
        ("the non-green box", "red"),
        ("the pillar that is not the red box", "blue green"),
        ("neither red nor blue", "green"),
        ("not red but blue", "blue"),
        ("the leftmost one", "red"),
        ("the one on the far right", "green"),
        ("the nearest pillar", "blue"),
        ("the nearest box", "green"),
        ("the farthest one", "red"),
        ("the middle one", "blue"),
        ("the middle box", ""),
        ("the box that is not the leftmost", "green"),
        ("the pillar left of the cylinder", "red"),
        ("the one to the right of the blue one", "green"),
        ("the one right of the red box", "blue green"),
        ("the one behind the green box", "red"),
        ("the one in front of the box that is green", "blue"),
        ("the one behind the box", ""),
        ("right of the red box there is a box, go there", "green"),
        ("the box on the left but not the red one", "green"),
        ("the leftmost of the box ones", "red"),
        ("in front of the red pillar is a box, go there", "green"),
        ("hover in front of the green box", "green"),
        ("why not fly to the red box", "red"),
        ("the box that doesn't look red", "green"),
        ("the nearer box", "green"),
        ("the box that is farther away", "red"),
        ("the farther of the two boxes", "red"),
        ("the farther of the two cylinders", ""),
        ("the nearer of the two", ""),
        ("the nearest of the three", "blue"),
        ("of the two boxes, the nearer one", "green"),
        ("the left of the two boxes", "red"),
        ("the middle of the three pillars", "blue"),
        ("the green one of the two boxes", "green"),
        ("the farther of the green box and the cylinder", "green"),
        ("further left", "red"),
        ("the box further to the right", "green"),
        ("the one closer than the green box", "blue"),
        ("the one closer than the red box", "blue green"),
        ("the one farther from you than the green box", "red"),
        ("the one further right than the cylinder", "green"),
        ("the box nearer than the other box", "green"),
        ("the one behind the nearer of the two boxes", "red"),
        ("the pillar between the red box and the green box", "blue"),
        ("go to the one between green & red and stop", "blue"),
        ("the pillar between the red box and the blue cylinder", ""),
        ("the pillar between the red box and the yellow one", ""),
        ("the box between the red one and the green one", ""),
        ("the one between the two boxes", "blue"),
        ("the one between the cylinders", ""),
        ("the one in the middle of the boxes", "blue"),
        ("the one between the other two", "blue"),
        ("between the red box and the green box is a pillar, go there", "blue"),
    ],
)
def test_a_sentence_means_these_pillars(text, meant):
    fits, _ = answers(read(text), PILLARS, 0.15)
    assert list(itertools.compress(scenes.COLOURS, fits)) == meant.split()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("the purple box", "no pillar is 'purple'"),
        ("the red or blue one", "more than one pillar"),
        ("the pillar nearest to the red box", "cannot judge 'nearest'"),
        ("the pillar with the red box on its left", "more than one pillar"),
        ("the one that the red pillar is behind", "more than one pillar"),
        ("the red pillar or the box", "more than one pillar"),
        ("the farthest box on the left", "more than one pillar"),
        ("the one that is not red and is a box", "how far"),
        ("not a box or a red one", "how far"),
        ("the box not to the far left of the red one", "negated relation"),
        ("fly left of the red box", "names a place"),
        ("the box not behind the blue one", "negated relation"),
        ("the box behind the one left of the red one", "only one relation"),
        ("the box closer to the cylinder", "cannot judge 'closer'"),
        ("the box closer to the gizmo", "which pillar 'closer' refers to"),
        ("the box behind the gizmo", "which pillar 'behind' refers to"),
        ("the box closer than the gizmo", "what 'than' compares"),
        ("the longer box", "cannot judge 'longer'"),
        ("the less far box", "cannot judge 'less'"),
        ("the box instead of the red one", "cannot judge 'instead of'"),
        ("the box two from the left", "what 'two' counts"),
        ("fly further left", "names a place"),
        ("fly between the red box and the green box", "names a place"),
        ("between the red box and the green box, take the nearer one", "names a place"),
        ("the one between the red box", "which two pillars"),
        ("the one between me and the boxes", "which two pillars"),
        ("the one not between the boxes", "negated relation"),
    ],
)
def test_what_cannot_be_read_is_declined_with_the_reason(text, reason):
    with pytest.raises(reading.DeclinedError, match=reason):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "the box that isn't red",
        "Red box.",
        "red",
        "the one left of the cylinder",
        "Drone, the shiny green box over there, please",
        "the one that is a box and is green",
        "whichever box is nearer",
        "the pillar standing between the boxes",
    ],
)
def test_a_bare_description_is_a_request_whatever_the_tagger_thinks(text):
    assert answers(read(text, sounds_like_request=False), PILLARS, 0.15)[0].sum() == 1


@pytest.mark.parametrize(
    "text",
    [
        "the box is red",
        "the box that is nearer is green",
        "the cylinder stands between the boxes",
        "in front of the red pillar is a box",
        "that's the red box",
        "Is the box red?",
        "Which box is nearer?",
        "where's the cylinder",
        "please don't approach the red box",
        "you must not go to the red box",
        "stop flying to the red box",
        "back away from the red box",
    ],
)
def test_a_statement_question_or_prohibition_is_no_request_whatever_the_tagger_thinks(text):
    with pytest.raises(reading.DeclinedError, match="not a request"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "paint the red box",
        "the red box fell",
        "why don't you go to the red box",
        "you have to visit the red box",
        "the red box is your target",
    ],
)
def test_the_tagger_judges_any_other_sentence(text):
    assert read(text).is_request
    with pytest.raises(reading.DeclinedError, match="not a request"):
        read(text, sounds_like_request=False)


def test_any_words_under_any_tags_are_read_or_declined():
    rng = np.random.default_rng(0)
    grammar = "the the of than and or two between other that is to more boxes why not from".split()
    readable = [tag for tag in reading.TAGS if "other" not in tag and tag != "unclear"]
    pairs = [*TAGS.items(), *((word, TAGS.get(word, "")) for word in 3 * grammar)]
    pairs = [pair for pair in pairs if pair[0]] + [("gizmo", tag) for tag in readable]
    for length in rng.integers(1, 9, 4000):
        words, tags = zip(*(pairs[n] for n in rng.integers(len(pairs), size=length)), strict=True)
        with contextlib.suppress(reading.DeclinedError):
            reading.read(words, tags)


def test_a_close_call_is_a_tie():
    level = PILLARS.replace(offset=np.array([[4.0, 1.0], [4.0, -1.05], [6, 0], [0, 0]]))
    assert answers(read("the nearest one"), level, 0.15)[0].sum() == 2


@pytest.mark.parametrize("split", ["train", "val"])
def test_true_tags_give_back_what_each_sentence_was_written_to_mean(split):
    """The test split is left out, or this would fit the rules to it."""
    for sentence in corpus.sentences(split):
        assert reading.split_words(" ".join(sentence.words)) == list(sentence.words)
        if sentence.kind == "unknown":
            with pytest.raises(reading.DeclinedError):
                reading.read(sentence.words, sentence.tags)
        elif sentence.kind != "no_request":
            found = reading.read(sentence.words, sentence.tags)
            leaves = map(jax.tree.leaves, (found, sentence.query))
            assert all(map(np.array_equal, *leaves)), sentence


def test_held_out_synonyms_and_phrasings_never_occur_in_training():
    trained = {word for sentence in corpus.sentences("train") for word in sentence.words}
    for _, val, test in phrases.WORDS.values():
        assert not trained & {*val.split(), *test.split()} and not {*val.split()} & {*test.split()}
    for lists in (phrases.REQUESTS, phrases.OTHER_SENTENCES, *phrases.PHRASES.values()):
        entries = [entry.strip() for each in lists for entry in each.split("|")]
        assert len(set(entries)) == len(entries)


@jax.jit
def draw(env):
    return jax.vmap(lambda n: env.draw_mission(KEY, n)[0])(np.arange(240))


def missions(env):
    return jax.device_get(draw(env))


def test_scenes_are_fair_and_each_sentence_means_its_target_alone():
    drawn = missions(RelationsEnv())
    present = drawn.scene.colour != scenes.ABSENT
    assert np.bincount(present.sum(-1))[2:] == pytest.approx([80, 80, 80], abs=25)
    starts = np.pad(drawn.scene.start_xy, ((0, 0), (0, 1)), constant_values=1)
    np.testing.assert_array_equal(
        jax.jit(jax.vmap(camera.pillars_in_view))(drawn.scene, starts), present
    )
    goals = np.asarray(jax.jit(jax.vmap(scenes.hover_points))(drawn.scene))
    for own, colours, there in zip(goals, drawn.scene.colour, present, strict=True):
        assert len(set(colours[there])) == there.sum()
        assert all(np.linalg.norm(a - b) >= 0.9 for a, b in itertools.combinations(own[there], 2))
    said = [corpus.sentences("val")[number] for number in drawn.sentence]
    assert {each.kind for each in said} == set(corpus.ANSWERABLE) and not any(s.plain for s in said)
    np.testing.assert_array_equal(drawn.scene.pillar_xy[::2], drawn.scene.pillar_xy[1::2])
    np.testing.assert_array_equal(
        meant(drawn), np.eye(4)[drawn.scene.colour[np.arange(240), np.arange(240) % 2]]
    )
    assert any(each.bare for each in said)
    assert not (meant(missions(RelationsEnv(answerable=False))).sum(-1) == 1).any()


def meant(drawn):
    asked = corpus.stacked([corpus.sentences("val")[number].query for number in drawn.sentence])
    return np.asarray(answers_in(asked, drawn.scene))


@jax.jit
@jax.vmap
def answers_in(query, scene):
    return queries.answers(query, queries.pillars_of(scene), 0)[0]

import itertools

import jax
import numpy as np
import pytest

from envs.drone import camera, scenes
from envs.drone.relations import corpus, phrases, queries, reading
from envs.drone.relations.task import RelationsEnv
from envs.protocol import SPLITS, split_key

KEY = split_key("val", 0)
# From the left: a far red box, a near blue cylinder and a green box between them in depth.
PILLARS = queries.Pillars(
    present=np.array([True, True, True, False]),
    shape=np.array([0, 1, 0, 0]),
    offset=np.array([[5.8, 1.8], [4.1, 0.1], [4.8, -1.5], [0, 0]]),
)
TAGS = {tag: tag for tag in reading.TAGS} | {
    **dict.fromkeys(["one", "pillar"], "thing"),
    **dict.fromkeys(["neither", "nor"], "not"),
    "leftmost": "left",
    "rightmost": "right",
    "nearest": "near",
    "farthest": "far",
    "purple": "other_colour",
}


def read(text):
    words = reading.split_words(text)
    return reading.read(words, [TAGS.get(word, "") for word in words])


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
        ("in front of the red pillar is a box", "green"),
        ("hover in front of the green box", "green"),
    ],
)
def test_a_sentence_means_these_pillars(text, meant):
    fits, _ = queries.answers(read(text), PILLARS, 0.15)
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
    ],
)
def test_what_cannot_be_read_is_declined_with_the_reason(text, reason):
    with pytest.raises(reading.DeclinedError, match=reason):
        read(text)


def test_a_close_call_is_a_tie():
    level = PILLARS.replace(offset=np.array([[4.0, 1.0], [4.0, -1.05], [6, 0], [0, 0]]))
    assert queries.answers(read("the nearest one"), level, 0.15)[0].sum() == 2


@pytest.mark.parametrize("split", SPLITS)
def test_true_tags_give_back_what_each_sentence_was_written_to_mean(split):
    for sentence in corpus.sentences(split):
        assert reading.split_words(" ".join(sentence.words)) == list(sentence.words)
        if sentence.kind == "unknown":
            with pytest.raises(reading.DeclinedError):
                reading.read(sentence.words, sentence.tags)
        elif sentence.kind != "no_request":
            found = reading.read(sentence.words, sentence.tags)
            assert jax.tree.all(jax.tree.map(np.array_equal, found, sentence.query)), sentence


def test_held_out_synonyms_and_phrasings_never_occur_in_training():
    trained = {word for sentence in corpus.sentences("train") for word in sentence.words}
    for _, val, test in phrases.WORDS.values():
        assert not trained & {*val.split(), *test.split()} and not {*val.split()} & {*test.split()}
    for lists in (phrases.REQUESTS, phrases.OTHER_SENTENCES, *phrases.PHRASES.values()):
        entries = [entry.strip() for each in lists for entry in each.split("|")]
        assert len(set(entries)) == len(entries)


def missions(env, count=240):
    return jax.device_get(
        jax.jit(jax.vmap(lambda n: env.draw_mission(KEY, n)[0]))(np.arange(count))
    )


def test_scenes_are_fair_and_each_sentence_means_its_target_alone():
    drawn = missions(RelationsEnv())
    present = drawn.scene.colour != scenes.ABSENT
    assert np.bincount(present.sum(-1))[2:] == pytest.approx([80, 80, 80], abs=25)
    starts = np.pad(drawn.scene.start_xy, ((0, 0), (0, 1)), constant_values=1)
    np.testing.assert_array_equal(
        jax.jit(jax.vmap(camera.pillars_in_view))(drawn.scene, starts), present
    )
    goals = np.asarray(jax.vmap(scenes.hover_points)(drawn.scene))
    for own, colours, there in zip(goals, drawn.scene.colour, present, strict=True):
        assert len(set(colours[there])) == there.sum()
        assert all(np.linalg.norm(a - b) >= 0.9 for a, b in itertools.combinations(own[there], 2))
    said = [corpus.sentences("val")[number] for number in drawn.sentence]
    assert {each.kind for each in said} == set(corpus.ANSWERABLE) and not any(s.plain for s in said)
    np.testing.assert_array_equal(drawn.scene.pillar_xy[::2], drawn.scene.pillar_xy[1::2])
    np.testing.assert_array_equal(
        meant(drawn), np.eye(4)[drawn.scene.colour[np.arange(240), np.arange(240) % 2]]
    )
    assert not (meant(missions(RelationsEnv(answerable=False))).sum(-1) == 1).any()


def meant(drawn):
    asked = corpus.stacked([corpus.sentences("val")[number].query for number in drawn.sentence])
    return jax.vmap(lambda q, s: queries.answers(q, queries.pillars_of(s), 0)[0])(
        asked, drawn.scene
    )

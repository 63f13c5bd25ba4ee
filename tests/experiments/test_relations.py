"""The learned part of grounding, its controls, and the text encoder."""

import dataclasses

import chex
import jax
import joblib
import numpy as np
import pytest

from envs.drone import scenes
from envs.drone.relations import corpus, first_vocabulary, queries, reading, word_lists
from envs.protocol import split_key
from experiments import systems
from experiments.harness import config, train_loop
from experiments.harness.errors import UserError
from experiments.harness.run_folder import Run
from experiments.inputs import text_encoder
from experiments.systems.drone import training
from experiments.systems.drone.demo import decline
from experiments.systems.drone.relations import agents, demo, language

KEY = split_key("val", 0)
STEPS = 400
SETTINGS = config.load(
    "drone_relations",
    {
        "train.tagger_steps": STEPS,
        "train.checkpoint_every": STEPS,
        "model.encoder_width": 8,
        "planner.samples": 16,
        "planner.rounds": 1,
        "planner.horizon": 2,
    },
    systems.schema,
).settings
CONFIG = config.nest(SETTINGS)
# From the left: a far red box, the nearest, a blue cylinder, a green box and the farthest, a
# yellow cylinder.
PILLARS = queries.Pillars(
    present=np.ones(4, bool),
    shape=np.array([0, 1, 0, 1]),
    offset=np.array([[5.3, 2.2], [4.0, 0.6], [4.8, -0.7], [5.9, -2.3]]),
)

pytestmark = pytest.mark.xdist_group("relations")


@pytest.fixture(scope="module")
def encoder():
    try:
        return text_encoder.load(CONFIG.model.text_encoder)
    except UserError as error:
        if "Cannot get" not in str(error):
            raise
        pytest.skip("The Hugging Face Hub is out of reach.")


@pytest.fixture(scope="module")
def params(encoder, tmp_path_factory):
    """The tagger, trained on 1,500 of the sentences. It needs no flights."""
    run, trained = Run(tmp_path_factory.mktemp("relations"), SETTINGS), {}
    some = corpus.sentences("train")[:1500]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus, "sentences", lambda split: some)
        for stage in (language.encoder_stage(CONFIG), language.tagger_stage(CONFIG)):
            stage.train(run, dict, {})
            trained[stage.name] = train_loop.trained_params(run, stage)
    return trained


def chosen(params, text, agent="latent"):
    found = queries.chosen(demo._read(CONFIG, params, text, agent), PILLARS, 0.15)
    return decline(found) if isinstance(found, str) else scenes.COLOURS[found]


@pytest.mark.parametrize(
    ("text", "colour"),
    [
        ("Steer toward the ruby tower.", "red"),
        ("the box that isn't red", "green"),
        ("head for the column behind the crimson one", "yellow"),
        ("red box", "red"),
        ("the one left of the blue cylinder", "red"),
        ("the nearer box", "green"),
        ("Fly to the farther of the two cylinders", "yellow"),
        ("the one closer than the green box", "blue"),
        ("further left", "red"),
        ("Go to the pillar between the blue cylinder and the yellow cylinder", "green"),
        ("the one between the boxes", "blue"),
    ],
)
def test_free_wording_picks_its_pillar(params, text, colour):
    assert chosen(params, text) == colour


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Do not fly to the red box", "not a request"),
        ("Where is the cylinder?", "not a request"),
        ("Paint the red box", "not a request"),
        ("The red box fell over", "not a request"),
        ("Go to the purple one", "no pillar is 'purple'"),
        ("the taller box", "cannot judge 'taller'"),
        ("?", "from 1 to 64 words"),
        ("the box", r"the sentence fits several pillars \(red box, green box\)"),
        ("the one left of the box", "placed against fits several"),
        ("the nearest of the three boxes", "counts 3 pillars of a kind, fits no pillar"),
        ("the one between the red box and the blue cylinder", "the sentence fits no pillar"),
        ("the one between the red box and the blue box", "placed against fits no pillar"),
    ],
)
def test_other_sentences_are_declined_with_the_reason(params, text, reason):
    with pytest.raises(UserError, match=f"Not flying: .*{reason}"):
        chosen(params, text)


def test_the_tagger_reads_held_out_sentences_better_than_the_dictionary(params, monkeypatch):
    made = corpus.sentences("val")[:500]
    looked_up = jax.tree.map(lambda leaf: leaf[: len(made)], language.look_up_corpus("val"))
    monkeypatch.setattr(corpus, "sentences", lambda split: made)
    truth = corpus.stacked([each.query for each in made])
    plain = np.array([each.plain and each.kind in corpus.ANSWERABLE for each in made])
    no_request = np.array([each.kind == "no_request" for each in made])

    def share_right(found):
        pairs = zip(*map(jax.tree.leaves, (found, truth)), strict=True)
        return np.all([(a == b).reshape(len(a), -1).all(-1) for a, b in pairs], 0)[plain].mean()

    tagged = language.read_corpus(CONFIG, params)
    assert share_right(tagged) > 0.9 > share_right(looked_up)
    assert tagged.is_request[no_request].mean() < 0.05


def test_the_dictionary_has_the_rules_and_the_survey_but_no_encoder():
    assert chosen({}, "Go to the closer of the two boxes", "dictionary") == "green"
    assert chosen({}, "the ruby one", "dictionary") == "red"
    for text, reason in [
        ("Paint the red box", "not a request"),
        ("Go to the nearer box", "fits several"),  # Training lacks "nearer".
    ]:
        with pytest.raises(UserError, match=reason):
            chosen({}, text, "dictionary")


def test_a_bag_of_words_from_before_comparatives_keeps_its_vocabulary():
    words = first_vocabulary.WORDS
    assert len(words) == 403 != word_lists.bags("val").shape[1] - 1
    selector = training.SELECTOR.init(KEY, np.ones(len(words) + 1))
    agent = agents.make("bag_of_words", CONFIG, {"selector": selector})
    for number, sentence in enumerate(corpus.sentences("val")[:20]):
        held = {words[index] for index in np.flatnonzero(agent.bags[number, :-1])}
        assert held == {*sentence.words} & {*words}
    assert agent.candidates(0, PILLARS).sum() == 1


def test_tags_keep_the_numbers_that_trained_taggers_give_them():
    assert " ".join(reading.TAGS) == (
        " red blue green yellow box cylinder thing left right near far front behind middle"
        " not non but other_colour other_thing unclear"
    )


def test_a_sentence_reaches_the_motors_only_as_a_choice_of_target():
    env = demo.environment(CONFIG)
    rng, shapes = (
        np.random.default_rng(0),
        jax.eval_shape(training.world_model_stage(CONFIG).init, KEY),
    )
    weights = jax.tree.map(lambda leaf: 0.1 * rng.standard_normal(leaf.shape, np.float32), shapes)
    untrained = {"world_model": weights}
    asked = [language.look_up(["the", colour, "one"]) for colour in ("red", "blue")]
    agent = agents.grounded(CONFIG, untrained, corpus.stacked(asked))
    shapes = jax.eval_shape(lambda: env.observe(env.init(1)))
    seen = jax.tree.map(lambda leaf: np.ones(leaf.shape[1:], leaf.dtype), shapes)
    memory, act = (agent.init(KEY)[0], np.int32(2)), jax.jit(agents.Grounded.act)
    chex.assert_trees_all_equal(
        *(act(agent, memory, dataclasses.replace(seen, sentence=np.int32(n)), KEY) for n in (0, 1))
    )


def test_a_changed_text_encoder_is_refused(params):
    other = params | {"encoder": {"sha256": np.zeros(32, np.uint8)}}
    with pytest.raises(UserError, match="has changed since training"):
        language.read(CONFIG, other, [["red"]])


def test_the_text_encoder_takes_the_threads_that_the_process_may_use(encoder):
    assert encoder._session.get_session_options().intra_op_num_threads == joblib.cpu_count()


def test_our_text_encoder_is_pinned_and_another_is_not(monkeypatch):
    asked = []

    def download(name, file, revision):
        asked.append(revision)
        return file

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, revision: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    for name in (CONFIG.model.text_encoder, "your/model"):
        text_encoder._download(name, "tokenizer.json")
    assert len(asked[0]) == 40 and asked[1] is None


def test_a_folder_serves_as_the_text_encoder(encoder, tmp_path):
    for file in ("onnx/model.onnx", "tokenizer.json"):
        kept = text_encoder._download(CONFIG.model.text_encoder, file)
        (tmp_path / kept.name).symlink_to(kept)
    np.testing.assert_array_equal(text_encoder.load(str(tmp_path)).digest, encoder.digest)


def test_an_unusable_text_encoder_is_named(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="must hold tokenizer"):
        text_encoder.load(str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"Cannot get .* 'no/model'.*\n.*name a folder"):
        text_encoder.load("no/model")

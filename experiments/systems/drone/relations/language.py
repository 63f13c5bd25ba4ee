"""The selectors' ways from words to a choice, and the stages that train them."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone.relations import corpus, reading, word_lists
from envs.drone.relations import task as relations
from envs.drone.relations.queries import Query
from envs.protocol import split_key
from experiments.harness import checkpoints
from experiments.harness.chunks import map_in_chunks
from experiments.harness.errors import UserError
from experiments.harness.train_loop import Calibration, Params, Stage
from experiments.inputs import colour_names, text_encoder
from experiments.systems.drone import training
from wm.language.tagger import Tagger, tagger_loss

TAGGER = Tagger(len(reading.TAGS))
MAX_WORDS = 64
_BATCH_SIZE, _LEARNING_RATE = 64, 0.002
_HUE_GAIN = 150.0  # Against hundreds of features of unit size.
_MISSIONS = 4096


def read(
    config: ConfigDict, params: Params, sentences: Sequence[Sequence[str]]
) -> list[Query | str]:
    """Each sentence's query, or the reason to decline it in any scene."""
    encoder = text_encoder.load(config.model.text_encoder)
    if not np.array_equal(encoder.digest, params["encoder"]["sha256"]):
        raise UserError(
            f"The text encoder {config.model.text_encoder!r} has changed since training."
        )
    tag = functools.partial(_tag, params["tagger"])
    tags, is_request = map_in_chunks(tag, features(config, sentences), _BATCH_SIZE)
    return [
        reading.query_or_reason(words, [reading.TAGS[tag] for tag in own[: len(words)]], request)
        for words, own, request in zip(sentences, tags, is_request, strict=True)
    ]


def look_up(words: Sequence[str]) -> Query | str:
    return word_lists.look_up(words, _surveyed_colour)


def _surveyed_colour(word: str) -> str:
    hue = colour_names.hue(word)
    return (*colour_names.HUES, "other_colour")[hue.argmax()] if hue.any() else ""


def _stacked(found: list[Query | str]) -> Query:
    nothing = reading.declined()
    return corpus.stacked([nothing if isinstance(each, str) else each for each in found])


_READ_CORPORA: dict[tuple[bytes, str], Query] = {}


def read_corpus(config: ConfigDict, params: Params) -> Query:
    """What the selector makes of each of a split's sentences, from their words alone."""
    key = checkpoints.checksum(params["tagger"]), config.eval.split
    if key not in _READ_CORPORA:
        found = read(config, params, [each.words for each in corpus.sentences(config.eval.split)])
        _READ_CORPORA[key] = _stacked(found)
    return _READ_CORPORA[key]


@functools.cache
def look_up_corpus(split: str) -> Query:
    return _stacked([look_up(sentence.words) for sentence in corpus.sentences(split)])


def encoder_stage(config: ConfigDict) -> Calibration:
    """Remembers which file the tagger's features come from."""
    return Calibration(
        "encoder", lambda *_: {"sha256": text_encoder.load(config.model.text_encoder).digest}
    )


def tagger_stage(config: ConfigDict) -> Stage:
    def init(key: PRNGKeyArray) -> Any:
        return TAGGER.init(key, *features(config, [["go"]]))

    def prepare(flights: Any, earlier: Params) -> tuple[np.ndarray, ...]:
        made = corpus.sentences("train")
        vectors, places = _word_vectors(config, [sentence.words for sentence in made])
        tags = np.full(places.shape, -1)
        tags[places >= 0] = [reading.TAGS.index(tag) for sentence in made for tag in sentence.tags]
        is_request = np.array([sentence.kind != "no_request" for sentence in made])
        # The rules recognise a bare description. A head that had to pass those too would learn
        # to accept whatever has no known warning word, where it should look for a request.
        has_verb = np.array([not sentence.bare for sentence in made])
        return vectors, places, tags, is_request, has_verb

    def loss(params: Any, data: Any, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
        row_key, noise_key = jax.random.split(key)
        vectors, places, *labels = data
        rows = jax.random.randint(row_key, (_BATCH_SIZE,), 0, len(places))
        tags, is_request, has_verb = (each[rows] for each in labels)
        words = vectors[places[rows]]
        return tagger_loss(TAGGER.bind(params), words, tags, is_request, has_verb, noise_key)

    steps = config.train.tagger_steps
    optimiser = optax.adamw(optax.linear_schedule(_LEARNING_RATE, 0, steps), weight_decay=0.1)
    return Stage("tagger", steps, optimiser, init, prepare, loss)


def selector_stage(config: ConfigDict) -> Stage:
    """The drone's own selector, taught the target's colour in training's missions."""

    def prepare(flights: Any, earlier: Params) -> tuple[np.ndarray, np.ndarray]:
        env, key = relations.RelationsEnv(split="train"), split_key("train", config.seed)
        draw = jax.jit(jax.vmap(lambda episode: env.draw_mission(key, episode)[0]))
        missions = map_in_chunks(draw, np.arange(_MISSIONS), _BATCH_SIZE)
        colours = missions.scene.colour[np.arange(_MISSIONS), missions.target]
        return word_lists.bags("train")[missions.sentence], colours

    return training.selecting_stage(config, lambda: word_lists.bags("train").shape[1], prepare)


@jax.jit
def _tag(params: Any, batch: tuple[Array, Array]) -> tuple[Array, Array]:
    tags, request = TAGGER.bind(params)(*batch)
    return tags.argmax(-1), request > 0


def features(
    config: ConfigDict, sentences: Sequence[Sequence[str]]
) -> tuple[np.ndarray, np.ndarray]:
    """Each word's embeddings and hue, padded into one array, and which of its words are real."""
    vectors, places = _word_vectors(config, sentences)
    return vectors[places], places >= 0


def _word_vectors(
    config: ConfigDict, sentences: Sequence[Sequence[str]]
) -> tuple[np.ndarray, np.ndarray]:
    """A row for every word, and each sentence's row numbers, padded with −1."""
    embedded = np.concatenate(text_encoder.load(config.model.text_encoder).words(sentences))
    hues = [_HUE_GAIN * colour_names.hue(word) for words in sentences for word in words]
    rows = np.column_stack([embedded.reshape(len(embedded), -1), hues])
    lengths = np.array(list(map(len, sentences)))
    real = np.arange(lengths.max()) < lengths[:, None]
    places = np.full(real.shape, -1)
    places[real] = np.arange(len(rows))
    return rows.astype(np.float32), places

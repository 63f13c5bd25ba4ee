"""The two selectors' ways from words to a choice, and the stages that train them."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone.relations import corpus, reading
from envs.drone.relations import task as relations
from envs.drone.relations.queries import Query
from envs.protocol import split_key
from experiments.harness import checkpoints
from experiments.harness.chunks import map_in_chunks
from experiments.harness.errors import UserError
from experiments.harness.train_loop import Calibration, Params, Stage
from experiments.inputs import colour_names, text_encoder
from experiments.systems.drone.training import SELECTOR
from wm.selector import selector_loss
from wm.tagger import Tagger, tagger_loss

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

    def one(words: Sequence[str], tags: np.ndarray, is_request: bool) -> Query | str:
        if not is_request:
            return "the sentence is not a request to fly to a pillar"
        try:
            return reading.read(words, [reading.TAGS[tag] for tag in tags[: len(words)]])
        except reading.DeclinedError as error:
            return str(error)

    return list(map(one, sentences, tags, is_request))


_READ_CORPORA: dict[tuple[bytes, str], Query] = {}


def read_corpus(config: ConfigDict, params: Params) -> Query:
    """What the selector makes of each of a split's sentences, from their words alone."""
    key = checkpoints.checksum(params["tagger"]), config.eval.split
    if key not in _READ_CORPORA:
        found = read(config, params, [each.words for each in corpus.sentences(config.eval.split)])
        asked = [reading.declined() if isinstance(each, str) else each for each in found]
        _READ_CORPORA[key] = corpus.stacked(asked)
    return _READ_CORPORA[key]


@functools.cache
def bags(split: str) -> np.ndarray:
    """Which of training's words occur in each sentence. The last column is always set."""
    known = sorted({word for sentence in corpus.sentences("train") for word in sentence.words})
    rows = [
        [word in words for word in known]
        for words in (set(s.words) for s in corpus.sentences(split))
    ]
    return np.pad(np.array(rows, np.float32), ((0, 0), (0, 1)), constant_values=1)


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
        words, real = features(config, [sentence.words for sentence in made])
        tags = np.full(real.shape, -1)
        tags[real] = [reading.TAGS.index(tag) for sentence in made for tag in sentence.tags]
        return words, tags, np.array([sentence.kind != "no_request" for sentence in made])

    def loss(params: Any, data: Any, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
        row_key, noise_key = jax.random.split(key)
        rows = jax.random.randint(row_key, (_BATCH_SIZE,), 0, len(data[0]))
        return tagger_loss(
            TAGGER.bind(params), data[0][rows], data[1][rows], data[2][rows], noise_key
        )

    steps = config.train.tagger_steps
    optimiser = optax.adamw(optax.linear_schedule(_LEARNING_RATE, 0, steps), weight_decay=0.1)
    return Stage("tagger", steps, optimiser, init, prepare, loss)


def selector_stage(config: ConfigDict) -> Stage:
    """The drone's own selector, taught the target's colour in training's missions."""

    def prepare(flights: Any, earlier: Params) -> tuple[np.ndarray, np.ndarray]:
        env, key = relations.RelationsEnv(split="train"), split_key("train", config.seed)
        draw = jax.jit(jax.vmap(lambda episode: env.draw_mission(key, episode)[0]))
        missions = map_in_chunks(draw, np.arange(_MISSIONS), _BATCH_SIZE)
        return bags("train")[missions.sentence], missions.scene.colour[
            np.arange(_MISSIONS), missions.target
        ]

    return Stage(
        "selector",
        config.train.selector_steps,
        optax.adam(0.03),
        lambda key: SELECTOR.init(key, jnp.ones(bags("train").shape[1])),
        prepare,
        lambda params, examples, key: selector_loss(SELECTOR.bind(params), *examples),
    )


@jax.jit
def _tag(params: Any, batch: tuple[Array, Array]) -> tuple[Array, Array]:
    tags, request = TAGGER.bind(params)(*batch)
    return tags.argmax(-1), request > 0


def features(
    config: ConfigDict, sentences: Sequence[Sequence[str]]
) -> tuple[np.ndarray, np.ndarray]:
    """Each word's embeddings and hue, padded into one array, and which of its words are real."""
    embedded = np.concatenate(text_encoder.load(config.model.text_encoder).words(sentences))
    hues = [_HUE_GAIN * colour_names.hue(word) for words in sentences for word in words]
    rows = np.column_stack([embedded.reshape(len(embedded), -1), hues])
    lengths = np.array(list(map(len, sentences)))
    real = np.arange(lengths.max()) < lengths[:, None]
    words = np.zeros((*real.shape, rows.shape[1]), np.float32)
    words[real] = rows
    return words, real

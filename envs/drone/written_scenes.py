"""Scenes that users write out."""

import collections
import itertools
import math
import re

import jax
import jax.numpy as jnp
import numpy as np

from envs.drone import scenes

EXAMPLE = '--scene="red box 2.0 1.0; blue cylinder 2.5 -0.8"'
_MIN_SPACING_M = 0.8  # Closer pillars merge in the image, and perception misreads them.


class SceneError(ValueError):
    """The text is no scene, or one that the drone cannot be trusted in."""


def parse(text: str, kind: scenes.Kind = scenes.PAIR) -> scenes.Scene:
    """Reads "colour shape x y; colour shape x y". The drone starts on the room's centre line."""
    pillars = [re.split(r",?\s+", part.strip()) for part in text.lower().split(";") if part.strip()]
    if not kind.fewest <= len(pillars) <= kind.most or any(len(words) != 4 for words in pillars):
        count = "two" if kind.most == 2 else "two to four"
        raise SceneError(f"A scene is {count} pillars, each as colour, shape, x and y: {EXAMPLE}.")
    colours, shapes, *xy = zip(*pillars, strict=True)
    for aspect, words, known in (
        ("colour", colours, scenes.COLOURS),
        ("shape", shapes, scenes.SHAPES),
    ):
        if unknown := [word for word in words if word not in known]:
            raise SceneError(
                f"Unknown {aspect} {unknown[0]!r} in --scene. Choose from: {', '.join(known)}."
            )
    try:
        pillar_xy = np.array(xy, np.float32).T
    except ValueError as error:
        raise SceneError(f"Bad position in --scene ({error}). Give metres: {EXAMPLE}.") from None
    spare = kind.most - len(pillars)
    scene = scenes.Scene(
        start_xy=jnp.array([scenes.START_X_M, 0], np.float32),
        pillar_xy=jnp.array([*pillar_xy, *spare * [scenes.ABSENT_XY]], np.float32),
        colour=jnp.array([*map(scenes.COLOURS.index, colours), *spare * [scenes.ABSENT]], np.int32),
        shape=jnp.array([*map(scenes.SHAPES.index, shapes), *spare * [0]], np.int32),
    )
    kept = jax.jit(lambda scene: collections.OrderedDict(scenes.rules(scene, kind)))(scene)
    # The hover points' spacing keeps a pair's flights apart for scoring. One flight needs less.
    del kept[scenes.SPACING_RULE]
    spacing_m = min(itertools.starmap(math.dist, itertools.combinations(pillar_xy, 2)))
    kept[f"the pillars must stand at least {_MIN_SPACING_M} m apart"] = spacing_m >= _MIN_SPACING_M
    if broken := [rule for rule, holds in kept.items() if not holds]:
        raise SceneError(f"The drone cannot be trusted in this scene: {broken[0]}.")
    return scene

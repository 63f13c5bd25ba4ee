"""What a sentence asks for, and which pillars of a scene answer to it, as seen from the start."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from envs.drone import scenes

SIDES = ("left", "right", "near", "far")
"""As an extreme: leftmost, ... farthest. As a relation: left of, right of, in front of, behind."""
NOWHERE, MIDDLE = -1, len(SIDES)
BETWEEN = len(SIDES)  # The one relation that has two anchors.
CLEAR_BY_M = 0.4  # No sentence of the task turns on a smaller difference.
_TYPICAL_RANGE_M = 5.0  # At which a difference of bearing is counted in metres.


@chex.dataclass(frozen=True)
class Description:
    looks: Bool[Any, "colours shapes"]  # Those that it allows.
    extreme: Int[Any, ""]  # Among those: one of `SIDES`, `MIDDLE` or `NOWHERE`.
    but_extreme: Bool[Any, ""]  # All of those except that extreme.
    count: Int[Any, ""]  # How many must have those looks, as in "of the two boxes". 0 is any.


@chex.dataclass(frozen=True)
class Query:
    target: Description
    relation: Int[Any, ""]  # The side of the anchor that the target is on, `BETWEEN` or `NOWHERE`.
    anchor: Description
    second_anchor: Description  # Only `BETWEEN` uses it.
    is_request: Bool[Any, ""]  # False if no scene could answer it.


@chex.dataclass(frozen=True)
class Pillars:
    """A row for each colour."""

    present: Bool[Any, " colours"]
    shape: Int[Array, " colours"]
    offset: Float[Array, "colours 2"]  # From the start.


def any_looks() -> np.ndarray:
    return np.ones((len(scenes.COLOURS), len(scenes.SHAPES)), bool)


def pillars_of(scene: scenes.Scene) -> Pillars:
    own = scene.colour == jnp.arange(len(scenes.COLOURS))[:, None]
    offset = (own[..., None] * (scene.pillar_xy - scene.start_xy)).sum(1)
    return Pillars(present=own.any(1), shape=(own * scene.shape).sum(1), offset=offset)


def answers(query: Query, pillars: Pillars, slack_m: float) -> tuple[Array, Array]:
    """Which colours fit as the target, and as each anchor. Differences under `slack_m` are ties.

    Left, right and between go by bearing, and near and far by distance. A side needs exactly one
    anchor. Between needs a pillar that fits one anchor on the left, and the other on the right.
    """
    ahead, aside = pillars.offset.T
    left, far = _TYPICAL_RANGE_M * jnp.arctan2(aside, ahead), jnp.hypot(ahead, aside)
    reach = jnp.stack([left, -left, -far, far])
    beyond = (reach[:, :, None] - reach[:, None] > slack_m) & ~np.eye(len(left), dtype=bool)

    def fitting(description: Description, among: Array) -> Array:
        among &= jnp.take_along_axis(description.looks, pillars.shape[:, None], 1)[:, 0]
        outdone = (beyond & among[:, None]).any(1)
        extremes = jnp.concatenate([~outdone, (outdone[0] & outdone[1])[None]])
        chosen = extremes[description.extreme] ^ description.but_extreme
        counted = (description.count == 0) | (description.count == among.sum())
        return among & counted & (chosen | (description.extreme == NOWHERE))

    anchors = jnp.stack([fitting(a, pillars.present) for a in (query.anchor, query.second_anchor)])
    first, second = (beyond & anchors[:, None, None]).any(-1)  # Each is (sides, colours).
    between = (first[0] & second[1]) | (first[1] & second[0])
    related = jnp.concatenate([first & (anchors[0].sum() == 1), between[None]])[query.relation]
    among = pillars.present & (related | (query.relation == NOWHERE)) & query.is_request
    return fitting(query.target, among), anchors


def clear_answers(query: Query, pillars: Pillars) -> tuple[Array, Array]:
    """Which colours fit, and whether that would hold if every close call went the other way."""
    loose, strict = (answers(query, pillars, slack)[0] for slack in (CLEAR_BY_M, -CLEAR_BY_M))
    return loose, (loose == strict).all()


def chosen(query: Query, pillars: Pillars, tie_m: float) -> int | str:
    """The colour of the one pillar that fits, or else the reason to decline."""

    def listed(chosen: np.ndarray) -> str:
        own = zip(np.flatnonzero(chosen), pillars.shape[chosen], strict=True)
        return ", ".join(f"{scenes.COLOURS[c]} {scenes.SHAPES[s]}" for c, s in own) or "none"

    targets, anchors = jax.device_get(jax.jit(answers)(query, pillars, tie_m))
    about, fits = "the sentence", targets
    if query.relation == BETWEEN:
        unclear = not anchors.any(-1).all()
    else:
        unclear = query.relation != NOWHERE and anchors[0].sum() != 1
    if unclear:
        about, fits = "what the target is placed against", anchors[0] & anchors[1].any()
    count = query.anchor.count if unclear else query.target.count
    if count and not fits.any():
        about += f", which counts {count} pillars of a kind,"
    if not fits.any():
        return f"{about} fits no pillar in view ({listed(pillars.present)})"
    if fits.sum() > 1:
        return f"{about} fits several pillars ({listed(fits)})"
    return int(targets.argmax())

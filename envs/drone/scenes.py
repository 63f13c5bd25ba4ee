"""Where the pillars stand, where to hover, and which arrangements are fair."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

COLOURS = ("red", "blue", "green", "yellow")
SHAPES = ("box", "cylinder")
PILLARS = 2

ROOM_HALF_WIDTH_M = 4.0
ROOM_HEIGHT_M = 3.0
START_X_M = -3.0
START_Y_LIMIT_M = 0.5
ALTITUDE_M = 1.0
PILLAR_HALF_WIDTH_M = 0.2
PILLAR_HEIGHT_M = 1.2
PILLAR_X_RANGE_M = (1.0, 3.0)
PILLAR_Y_LIMIT_M = 1.6
MAX_BEARING_DEG = 22.0
STANDOFF_M = 0.75
GOAL_RADIUS_M = 0.4
MIN_GOAL_SPACING_M = 1.5
PATH_CLEARANCE_M = 0.35
GOAL_CLEARANCE_M = 0.1
SPACING_RULE = "hover points must keep their distance"
ABSENT, ABSENT_XY = -1, (-100.0, 0.0)  # A pillar's colour and place, if a scene leaves it out.


@dataclasses.dataclass(frozen=True)
class Kind:
    """How many pillars scenes have, and how much room they get."""

    fewest: int = PILLARS
    most: int = PILLARS
    y_limit_m: float = PILLAR_Y_LIMIT_M
    goal_spacing_m: float = MIN_GOAL_SPACING_M


PAIR = Kind()
CROWD = Kind(most=4, y_limit_m=2.4, goal_spacing_m=0.9)


@chex.dataclass(frozen=True)
class Scene:
    start_xy: Float[Array, "2"]
    pillar_xy: Float[Array, "pillars 2"]
    colour: Int[Array, " pillars"]
    shape: Int[Array, " pillars"]


def is_box(scene: Scene) -> Bool[Array, " pillars"]:
    return scene.shape == SHAPES.index("box")


def footprint_radius_m(shape: Int[Array, " pillars"]) -> Float[Array, " pillars"]:
    return PILLAR_HALF_WIDTH_M * jnp.where(shape == SHAPES.index("box"), 2**0.5, 1.0)


def hover_points(scene: Scene) -> Float[Array, "pillars 2"]:
    """The points on the lines from the pillars to the start, `STANDOFF_M` off each footprint."""
    to_start = scene.start_xy - scene.pillar_xy
    fraction = (footprint_radius_m(scene.shape) + STANDOFF_M) / jnp.linalg.norm(to_start, axis=-1)
    return scene.pillar_xy + fraction[:, None] * to_start


def distance_to_pillars_m(scene: Scene, xy: Float[Array, "2"]) -> Float[Array, " pillars"]:
    """The horizontal distance to each pillar's surface; zero inside it."""
    offset = jnp.abs(xy - scene.pillar_xy)
    to_box = jnp.linalg.norm(jnp.maximum(offset - PILLAR_HALF_WIDTH_M, 0), axis=-1)
    to_cylinder = jnp.maximum(jnp.linalg.norm(offset, axis=-1) - PILLAR_HALF_WIDTH_M, 0)
    return jnp.where(is_box(scene), to_box, to_cylinder)


def rules(scene: Scene, kind: Kind = PAIR) -> dict[str, Bool[Array, ""]]:
    """Each rule of a valid scene, in words, and whether this scene keeps it."""
    x, y = scene.pillar_xy.T
    ahead, aside = (scene.pillar_xy - scene.start_xy).T
    near, far = PILLAR_X_RANGE_M
    each = {
        f"x must lie in {near:g}..{far:g} m": (x >= near) & (x <= far),
        f"y must lie within ±{kind.y_limit_m} m": jnp.abs(y) <= kind.y_limit_m,
        f"pillars must be within {MAX_BEARING_DEG:g}° of the start heading": (
            jnp.abs(aside) <= jnp.tan(jnp.radians(MAX_BEARING_DEG)) * ahead
        ),
    }
    own, other = np.nonzero(~np.eye(len(x), dtype=bool))
    goals, other_xy = hover_points(scene), scene.pillar_xy[other]
    path, to_other = goals[own] - scene.start_xy, other_xy - scene.start_xy
    nearest = jnp.clip((to_other * path).sum(-1) / (path * path).sum(-1), 0, 1)[:, None] * path
    other_radius = footprint_radius_m(scene.shape)[other]
    path_gap = jnp.linalg.norm(to_other - nearest, axis=-1) - other_radius
    goal_gap = jnp.linalg.norm(other_xy - goals[own], axis=-1) - other_radius - GOAL_RADIUS_M
    between = {
        "the pillars must differ in colour": scene.colour[own] != scene.colour[other],
        SPACING_RULE: jnp.linalg.norm(goals[own] - goals[other], axis=-1) >= kind.goal_spacing_m,
        f"each straight path must clear the other pillar by {PATH_CLEARANCE_M} m": (
            path_gap >= PATH_CLEARANCE_M
        ),
        f"each goal circle must clear the other pillar by {GOAL_CLEARANCE_M} m": (
            goal_gap >= GOAL_CLEARANCE_M
        ),
    }
    absent = scene.colour == ABSENT
    kept = {rule: jnp.all(holds | absent) for rule, holds in each.items()}
    return kept | {
        rule: jnp.all(holds | absent[own] | absent[other]) for rule, holds in between.items()
    }


def sample(key: PRNGKeyArray, kind: Kind = PAIR) -> Scene:
    """Draws a valid scene. Only positions are redrawn, so counts and looks stay uniform."""
    look_key, place_key = jax.random.split(key)
    colour, shape = _draw_looks(look_key, kind)
    near, far = PILLAR_X_RANGE_M
    low = jnp.array([[START_X_M, -START_Y_LIMIT_M]] + kind.most * [[near, -kind.y_limit_m]])
    high = jnp.array([[START_X_M, START_Y_LIMIT_M]] + kind.most * [[far, kind.y_limit_m]])

    def draw(attempt: Array) -> Scene:
        xy = jax.random.uniform(jax.random.fold_in(place_key, attempt), low.shape, float, low, high)
        pillar_xy = jnp.where(colour[:, None] == ABSENT, jnp.array(ABSENT_XY), xy[1:])
        return Scene(start_xy=xy[0], pillar_xy=pillar_xy, colour=colour, shape=shape)

    def invalid(attempt: Array) -> Array:
        return ~jnp.stack(list(rules(draw(attempt), kind).values())).all()

    return draw(jax.lax.while_loop(invalid, lambda attempt: attempt + 1, jnp.int32(0)))


def _draw_looks(
    key: PRNGKeyArray, kind: Kind
) -> tuple[Int[Array, " pillars"], Int[Array, " pillars"]]:
    """Distinct colours, and shapes. Absent pillars come last."""
    counts = [*range(len(COLOURS), len(COLOURS) - kind.most, -1), *kind.most * [len(SHAPES)]]
    picks, shape = jnp.split(jax.random.randint(key, (len(counts),), 0, jnp.array(counts)), 2)
    colours: list[Array] = []
    left = jnp.arange(len(COLOURS))
    for pick in picks:  # Each pick counts on from the last colour taken.
        left = jnp.roll(left, -pick)
        colours, left = [*colours, left[0]], left[1:]
    count = jax.random.randint(jax.random.fold_in(key, 1), (), kind.fewest, kind.most + 1)
    return jnp.where(jnp.arange(kind.most) < count, jnp.stack(colours), ABSENT), shape

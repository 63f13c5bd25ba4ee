"""Where the pillars stand, where to hover, and which arrangements are fair."""

import chex
import jax
import jax.numpy as jnp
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
SPACING_RULE = f"hover points must be at least {MIN_GOAL_SPACING_M} m apart"


@chex.dataclass(frozen=True)
class Scene:
    start_xy: Float[Array, "2"]
    pillar_xy: Float[Array, "pillars 2"]
    colour: Int[Array, " pillars"]
    shape: Int[Array, " pillars"]


def is_box(scene: Scene) -> Bool[Array, " pillars"]:
    return scene.shape == SHAPES.index("box")


def footprint_radius_m(scene: Scene) -> Float[Array, " pillars"]:
    return PILLAR_HALF_WIDTH_M * jnp.where(is_box(scene), 2**0.5, 1.0)


def hover_points(scene: Scene) -> Float[Array, "pillars 2"]:
    """The points on the lines from the pillars to the start, `STANDOFF_M` off each footprint."""
    to_start = scene.start_xy - scene.pillar_xy
    fraction = (footprint_radius_m(scene) + STANDOFF_M) / jnp.linalg.norm(to_start, axis=-1)
    return scene.pillar_xy + fraction[:, None] * to_start


def distance_to_pillars_m(scene: Scene, xy: Float[Array, "2"]) -> Float[Array, " pillars"]:
    """The horizontal distance to each pillar's surface; zero inside it."""
    offset = jnp.abs(xy - scene.pillar_xy)
    to_box = jnp.linalg.norm(jnp.maximum(offset - PILLAR_HALF_WIDTH_M, 0), axis=-1)
    to_cylinder = jnp.maximum(jnp.linalg.norm(offset, axis=-1) - PILLAR_HALF_WIDTH_M, 0)
    return jnp.where(is_box(scene), to_box, to_cylinder)


def rules(scene: Scene) -> dict[str, Bool[Array, ""]]:
    """Each rule of a valid scene, in words, and whether this scene keeps it."""
    x, y = scene.pillar_xy.T
    ahead, aside = (scene.pillar_xy - scene.start_xy).T
    goals = hover_points(scene)
    other_xy, other_radius = scene.pillar_xy[::-1], footprint_radius_m(scene)[::-1]
    path, to_other = goals - scene.start_xy, other_xy - scene.start_xy
    nearest = jnp.clip((to_other * path).sum(-1) / (path * path).sum(-1), 0, 1)[:, None] * path
    path_gap = jnp.linalg.norm(to_other - nearest, axis=-1) - other_radius
    goal_gap = jnp.linalg.norm(other_xy - goals, axis=-1) - other_radius - GOAL_RADIUS_M
    near, far = PILLAR_X_RANGE_M
    kept = {
        "the pillars must differ in colour": scene.colour[0] != scene.colour[1],
        f"x must lie in {near:g}..{far:g} m": (x >= near) & (x <= far),
        f"y must lie within ±{PILLAR_Y_LIMIT_M} m": jnp.abs(y) <= PILLAR_Y_LIMIT_M,
        f"pillars must be within {MAX_BEARING_DEG:g}° of the start heading": (
            jnp.abs(aside) <= jnp.tan(jnp.radians(MAX_BEARING_DEG)) * ahead
        ),
        SPACING_RULE: (jnp.linalg.norm(goals[0] - goals[1]) >= MIN_GOAL_SPACING_M),
        f"each straight path must clear the other pillar by {PATH_CLEARANCE_M} m": (
            path_gap >= PATH_CLEARANCE_M
        ),
        f"each goal circle must clear the other pillar by {GOAL_CLEARANCE_M} m": (
            goal_gap >= GOAL_CLEARANCE_M
        ),
    }
    return {rule: jnp.all(holds) for rule, holds in kept.items()}


def sample(key: PRNGKeyArray) -> Scene:
    """Draws a valid scene. Only positions are redrawn, so colours and shapes stay uniform."""
    look_key, place_key = jax.random.split(key)
    colours = len(COLOURS)
    first, shift, *shape = jax.random.randint(
        look_key, (4,), 0, jnp.array([colours, colours - 1, len(SHAPES), len(SHAPES)])
    )
    near, far = PILLAR_X_RANGE_M
    low = jnp.array([[START_X_M, -START_Y_LIMIT_M]] + PILLARS * [[near, -PILLAR_Y_LIMIT_M]])
    high = jnp.array([[START_X_M, START_Y_LIMIT_M]] + PILLARS * [[far, PILLAR_Y_LIMIT_M]])

    def draw(attempt: Array) -> Scene:
        xy = jax.random.uniform(jax.random.fold_in(place_key, attempt), low.shape, float, low, high)
        colour = jnp.stack([first, (first + 1 + shift) % colours])
        return Scene(start_xy=xy[0], pillar_xy=xy[1:], colour=colour, shape=jnp.stack(shape))

    def invalid(attempt: Array) -> Array:
        return ~jnp.stack(list(rules(draw(attempt)).values())).all()

    return draw(jax.lax.while_loop(invalid, lambda attempt: attempt + 1, jnp.int32(0)))

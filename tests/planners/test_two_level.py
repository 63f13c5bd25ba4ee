"""A point must go round a wall to a goal, given exact models and a sparse reward."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from planners import shooting, two_level

START, GOAL = jnp.zeros(2), jnp.array([3.0, 0])
SETTINGS = two_level.Settings(
    shooting.Settings(samples=512, horizon=10, finalists=4, reuse_share=0.25, discount=0.9),
    gap_weight=50.0,
)
KEY = jax.random.key(0)


def in_wall(xy):
    return (abs(xy[..., 0] - 1.5) < 0.6) & (abs(xy[..., 1]) < 1)


def advance(xy, move):
    solved = jnp.linalg.norm(xy + move - GOAL, axis=-1) < 0.5
    return shooting.Step(xy + move, 100.0 * solved - 1, solved, in_wall(xy + move))


EFFECTS = shooting.Problem(
    draw=lambda key, shape: jax.random.uniform(key, (*shape, 2), minval=-1, maxval=1),
    jitter=lambda key, move: jnp.clip(move + 0.1 * jax.random.normal(key, move.shape), -1, 1),
    advance=advance,
)
FRESH = shooting.init(SETTINGS.high, EFFECTS, START, KEY)


def motions(xy, blocked=lambda ends: False):
    """Three noisy thirds of the move."""

    def gap(actions, subgoal):
        ends = xy + actions.sum(1)
        return jnp.where(
            in_wall(ends) | blocked(ends), jnp.nan, jnp.linalg.norm(ends - subgoal, axis=-1)
        )

    return two_level.Motions(
        lambda key, move, count: move / 3 + 0.1 * jax.random.normal(key, (count, 3, 2)), gap
    )


@jax.jit
def plan(xy, last, key):
    return two_level.plan(SETTINGS, EFFECTS, motions(xy), xy, last, key)


@pytest.mark.parametrize("seed", range(5))
def test_it_goes_round_the_wall_to_the_goal(seed):
    xy, last = START, FRESH
    for key in jax.random.split(jax.random.key(seed), 15):
        last, info = plan(xy, last, key)
        xy = xy + info.actions.sum(0)
        assert not info.failed and not in_wall(xy)
        assert np.linalg.norm(xy - last.states[0]) == pytest.approx(float(info.gap), abs=1e-5)
        if np.linalg.norm(xy - GOAL) < 0.5:
            return
    raise AssertionError(f"It ended at {xy}.")


def test_a_plans_codes_lead_to_its_states_and_earn_its_score():
    plans = shooting.search(SETTINGS.high, EFFECTS, START, FRESH, KEY)
    assert np.all(np.diff(plans.score) <= 0) and len(np.unique(plans.codes[:, 0], axis=0)) == 4
    for codes, states, score in zip(plans.codes, plans.states, plans.score, strict=True):
        path = np.cumsum(codes, axis=0)
        arrived = np.linalg.norm(path - GOAL, axis=-1) < 0.5
        steps = arrived.argmax() + 1 if arrived.any() else 10
        np.testing.assert_allclose(states[:steps], path[:steps], atol=1e-5)
        assert not in_wall(path[:steps]).any()
        assert score == pytest.approx(
            100 * arrived.any() * 0.9 ** (steps - 1) - (1 - 0.9**steps) / 0.1, abs=1e-3
        )


def test_the_rest_of_a_good_plan_is_kept_even_with_few_samples():
    best = shooting.take(shooting.search(SETTINGS.high, EFFECTS, START, FRESH, KEY), 0)
    few = SETTINGS.high.replace(samples=4, finalists=1)
    assert (
        shooting.search(few, EFFECTS, best.states[0], best, KEY).score[0]
        >= (best.score + 1) / 0.9 - 1e-3
    )


def test_a_plan_whose_first_subgoal_cannot_be_reached_gives_way():
    free, _ = plan(START, FRESH, KEY)

    def gap(actions, subgoal):
        return motions(START).gap(actions, subgoal) + 5 * jnp.allclose(subgoal, free.states[0])

    chosen, info = two_level.plan(
        SETTINGS, EFFECTS, motions(START)._replace(gap=gap), START, FRESH, KEY
    )
    assert info.gap < 0.1 and not np.allclose(chosen.states[0], free.states[0])


@pytest.mark.parametrize("fault", [{"reward": np.nan}, {"reward": np.inf}, {"broken": True}])
def test_it_reports_when_no_candidate_survives(fault):
    def hopeless(xy, move):
        return advance(xy, move)._replace(
            **{name: jnp.full(len(xy), value) for name, value in fault.items()}
        )

    assert two_level.plan(
        SETTINGS, EFFECTS._replace(advance=hopeless), motions(START), START, FRESH, KEY
    )[1].failed
    assert two_level.plan(SETTINGS, EFFECTS, motions(START, lambda ends: True), START, FRESH, KEY)[
        1
    ].failed

import jax.numpy as jnp
import numpy as np
import pytest

from planners import reaching

SETTINGS = reaching.Settings()
MOVED = jnp.array([0.1, 0])


def known(x, y):
    return reaching.Goal(offset=jnp.array([x, y]), known=jnp.bool(True))


@pytest.mark.parametrize(
    ("goal", "measurement", "seen", "expected"),
    [
        (reaching.unseen_goal(2), (3.0, 1.0), True, (3, 1)),
        (known(2.0, 0.0), (2.9, 1.0), True, (2.2, 0.3)),
        (known(2.0, 0.0), (9.0, 9.0), False, (1.9, 0)),
        (known(2.0, 0.0), (np.nan, 9.0), True, (1.9, 0)),
    ],
)
def test_the_filter(goal, measurement, seen, expected):
    goal = reaching.filter_goal(SETTINGS, goal, MOVED, jnp.array(measurement), jnp.bool(seen))
    np.testing.assert_allclose(goal.offset, expected, atol=1e-6)
    assert goal.known


def test_the_cost_of_a_plan_worked_by_hand():
    commands = jnp.array([[[0.5, 0], [0, 0.5]]])
    offsets = jnp.array([1.0, 0]) - 0.2 * commands.cumsum(1)
    cost = reaching.plan_cost(SETTINGS, offsets, commands, jnp.array([0.3, 0]))
    assert cost[0] == pytest.approx((0.81 + 0.82) / 2 + 0.5 * (0.04 + 0.5) / 2 + 0.25)


def test_it_stops_only_when_near_and_slow_and_the_goal_has_been_seen():
    assert reaching.should_stop(SETTINGS, known(0.11, 0.0), 0.07)
    assert not reaching.should_stop(SETTINGS, known(0.09, 0.09), 0.07)
    assert not reaching.should_stop(SETTINGS, known(0.11, 0.0), 0.09)
    assert not reaching.should_stop(SETTINGS, reaching.unseen_goal(2), 0.0)

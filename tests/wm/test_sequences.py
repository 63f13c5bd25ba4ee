"""The batches that a recipe's loss gets."""

import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wm.vector import sequences
from wm.vector.scales import Scales, Sizes

SIZES, KEY = Sizes(1, 1), jax.random.key(0)
LENGTHS = st.lists(st.integers(1, 9), min_size=3, max_size=6)
draw = jax.jit(sequences.draw, static_argnums=(2, 3))


def counting(lengths):
    """The state counts the rows, so that it tells where in the data a step lies."""
    state, episode = np.arange(sum(lengths))[:, None], np.arange(len(lengths)).repeat(lengths)
    return {"state": state, "action": state % 3, "next_state": state + 1, "episode": episode}


@given(LENGTHS)
def test_a_sequence_runs_to_the_end_of_its_episode_and_no_further(lengths):
    rows = counting(lengths)
    batch = draw(sequences.table(SIZES, rows, capacity=64), KEY, (256,), 4)
    for states, mask in zip(np.int32(batch.state[..., 0]), batch.mask[..., 0], strict=True):
        ahead = np.flatnonzero(rows["episode"] == rows["episode"][states[0]])
        assert states[np.array(mask)].tolist() == ahead[ahead >= states[0]][:4].tolist()


def test_a_gap_in_an_episode_ends_a_sequence():
    rows = {name: np.delete(column, 2, axis=0) for name, column in counting([6]).items()}
    assert sequences.steps_left(rows).tolist() == [2, 1, 3, 2, 1]


def test_no_member_sees_its_fold_and_all_see_the_inherited_rows():
    log, more = counting([5, 3, 7, 4]), counting([2]) | {"state": np.full((2, 1), -1)}
    fold, unseen = sequences.folds(log["episode"], 3, 4)
    batch = draw(sequences.cross_validating(SIZES, log, fold, unseen, [more]), KEY, (4, 256), 4)
    for member, seen in enumerate(np.int32(batch.state[..., 0])):
        assert set(seen.ravel()) == {-1, *np.flatnonzero(log["episode"] % 3 != member % 3)}


def test_targets_turn_back_into_the_next_state_and_an_unknown_reward_is_masked():
    rng = np.random.default_rng(0)
    rows = counting([20]) | {"next_state": rng.normal(size=(20, 1)), "rewarded": np.arange(20) > 9}
    table = sequences.table(
        SIZES, rows | {"reward": np.where(rows["rewarded"], np.arange(20.0), 0)}
    )
    batch, scales = draw(table, KEY, (64,), 1), Scales(SIZES, table["scales"])
    outputs = jax.vmap(scales.outputs)(batch.state[:, 0], batch.targets[:, 0])
    known = np.array(batch.mask[:, 0, 1])
    np.testing.assert_allclose(outputs.state, batch.next_state[:, 0], atol=1e-5)
    np.testing.assert_array_equal(known, batch.state[:, 0, 0] > 9)
    np.testing.assert_allclose(outputs.reward[known], batch.state[known, 0, 0], atol=1e-5)
    assert table["scales"]["target_mean"][1] == 14.5 and batch.mask[..., 0].all()

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import minolab

NAME = "minolab/Blocks-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"observation": "cells", "dealer": "bag", "preview": 3, "render_mode": "rgb_array"},
        {"observation": "steps", "dealer": "worst", "height": 4, "render_mode": "ansi"},
        {"observation": "patterns", "overflow": "clear-first", "impossible": "lose"},
    ],
)
def test_it_passes_gymnasiums_checks(options):
    check_env(gymnasium.make(NAME, **options).unwrapped)


@pytest.mark.parametrize("dealer", ["uniform", "bag", "worst"])
@pytest.mark.parametrize("limit", [None, 5])
def test_the_vector_env_plays_the_games_of_single_ones(dealer, limit):
    options = {"height": 6, "dealer": dealer, "max_episode_steps": limit}
    native = gymnasium.make_vec(NAME, 5, **options)
    singles = gymnasium.make_vec(NAME, 5, vectorization_mode="sync", **options)
    assert type(native).__name__ == "BlocksVectorEnv"
    assert np.array_equal(native.reset(seed=3)[0], singles.reset(seed=3)[0])
    native.action_space.seed(0)
    ended = 0
    for _ in range(100):
        actions = native.action_space.sample()
        (*ours, info), (*theirs, other) = native.step(actions), singles.step(actions)
        assert all(np.array_equal(a, b) for a, b in zip(ours, theirs, strict=True))
        assert all(np.array_equal(info[key], other[key]) for key in other)
        ended += (ours[2] | ours[3]).sum()
    assert ended > 20


def test_an_agent_clears_in_the_env_what_evaluate_measures():
    agent = minolab.Agent("dt10", height=5)
    envs = gymnasium.make_vec(NAME, 500, height=5, observation="cells")
    observations, info = envs.reset(seed=0)
    lines, games, over = 0.0, 0, np.zeros(500, bool)
    for _ in range(1000):
        boards, pieces = info["board"], info["piece"]
        assert np.array_equal(observations, minolab.encode(boards, pieces, "cells", 5))
        scores = agent.score(boards, pieces)
        assert np.array_equal(info["action_mask"][~over], np.isfinite(scores)[~over])
        assert info["action_mask"].any(axis=1).all()
        observations, rewards, over, _, info = envs.step(scores.argmax(axis=1))
        lines, games = lines + rewards.sum(), games + over.sum()
    assert lines / games == pytest.approx(minolab.evaluate(agent, games=8000).mean_lines, rel=0.08)


def test_a_seed_fixes_the_pieces_whatever_is_played():
    def pieces(seed, action):
        env = gymnasium.make(NAME, height=24, dealer="bag", preview=1)
        observation, info = env.reset(seed=seed)
        seen = []
        for _ in range(7):
            seen.append(int(info["piece"]))
            shown = observation[-7:].argmax()
            observation, _, _, _, info = env.step(action)
            assert info["piece"] == shown
        return seen

    assert pieces(1, 0) == pieces(1, 5) != pieces(2, 0)
    assert sorted(pieces(1, 0)) == list(range(7))


def test_an_impossible_action_is_named_and_changes_nothing():
    env = gymnasium.make(NAME).unwrapped
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    for action, message in [(39, "action 39 .* no rotation 3 at column 9"), (-1, "from 0 to 39")]:
        with pytest.raises(ValueError, match=message):
            env.step(action)
    with pytest.raises(TypeError, match="action must hold integers"):
        env.step(1.5)
    assert sum(int(column).bit_count() for column in env.step(0)[4]["board"]) == 4

    envs = gymnasium.make_vec(NAME, 3, impossible="lose")
    envs.reset(seed=0)
    with pytest.raises(ValueError, match=r"actions must have shape \[3\]"):
        envs.step([0, 0])
    assert envs.step([0, 39, 0])[2].tolist() == [False, True, False]


def test_rendering_shows_the_board():
    text, picture = (gymnasium.make(NAME, height=4, render_mode=m) for m in ("ansi", "rgb_array"))
    for env in (text, picture):
        env.reset(seed=0)
        env.step(0)
    rows = text.render().splitlines()
    assert len(rows) == 5 and "".join(rows[1:]).count("#") == 4 and "#" in rows[-1]
    assert picture.render().shape == (7 * 16, 10 * 16, 3)


def test_a_copy_goes_on_as_the_original_does():
    envs = gymnasium.make_vec(NAME, 2, height=6, max_episode_steps=3)
    envs.reset(seed=np.array([5, 9]))
    other = copy.deepcopy(envs)
    for _ in range(20):
        actions = envs.action_space.sample(mask=envs.action_masks())
        (observations, *_, info), copied = envs.step(actions), other.step(actions)
        assert np.array_equal(observations, copied[0])
        assert np.array_equal(info["action_mask"], envs.action_masks())

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import minolab

NAME = "minolab/Blocks-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"observation": "cells", "dealer": "bag", "preview": 3, "render_mode": "rgb_array"},
        {"observation": "steps", "dealer": "worst", "height": 4, "render_mode": "ansi"},
        {"observation": "patterns", "overflow": "clear-first", "height": 10},
    ],
)
def test_it_passes_gymnasiums_checks(options):
    check_env(gymnasium.make(NAME, **options).unwrapped)


@pytest.mark.parametrize("dealer", ["uniform", "bag", "worst"])
@pytest.mark.parametrize("limit", [None, 5])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_vector_env_plays_the_games_of_single_ones(dealer, limit, mode):
    options = {"height": 6, "dealer": dealer, "max_episode_steps": limit}
    native = gymnasium.make_vec(NAME, 5, autoreset_mode=mode, **options)
    singles = gymnasium.make_vec(NAME, 5, "sync", {"autoreset_mode": mode}, **options)
    assert type(native).__name__ == "BlocksVectorEnv"
    assert np.array_equal(native.reset(seed=3)[0], singles.reset(seed=3)[0])
    native.action_space.seed(0)
    ended = 0
    for _ in range(100):
        actions = native.action_space.sample() % 12
        (*ours, info), (*theirs, other) = native.step(actions), singles.step(actions)
        assert all(np.array_equal(a, b) for a, b in zip(ours, theirs, strict=True))
        assert info.keys() == other.keys()
        for key in other.keys() - {"final_obs", "final_info"}:
            assert np.array_equal(info[key], other[key])
        for lane in np.flatnonzero(other.get("_final_obs", [])):
            assert np.array_equal(info["final_obs"][lane], other["final_obs"][lane])
            for key in ["lines", "impossible"]:
                assert info["final_info"][key][lane] == other["final_info"][key][lane]
        ended += (ours[2] | ours[3]).sum()
    assert ended > 20


def test_an_agent_with_no_height_clears_in_the_env_what_evaluate_measures():
    agent = minolab.Agent("dt10")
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
    assert lines / games == pytest.approx(
        minolab.evaluate(agent, 5, games=8000).mean_lines, rel=0.08
    )


def test_a_seed_fixes_the_pieces_whatever_is_played():
    def pieces(seed, action):
        env = gymnasium.make(NAME, height=24, dealer="bag", preview=1)
        observation, info = env.reset(seed=seed)
        seen = []
        for _ in range(7):
            seen.append(int(info["piece"]))
            shown = observation[-14:-7].argmax()
            assert [shown] == info["preview"] and (observation[-7:] == info["bag"]).all()
            observation, _, _, _, info = env.step(action)
            assert info["piece"] == shown
        return seen

    assert pieces(1, 0) == pieces(1, 5) != pieces(2, 0)
    assert sorted(pieces(1, 0)) == list(range(7))


def test_an_impossible_action_is_named_and_changes_nothing():
    env = gymnasium.make(NAME, impossible="raise").unwrapped
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    for action, message in [(39, "action 39 .* no rotation 3 at column 9"), (-1, "from 0 to 39")]:
        with pytest.raises(ValueError, match=message):
            env.step(action)
    with pytest.raises(TypeError, match="action must hold integers"):
        env.step(1.5)
    assert sum(int(column).bit_count() for column in env.step(0)[4]["board"]) == 4

    envs = gymnasium.make_vec(NAME, 3)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match=r"actions must have shape \[3\]"):
        envs.step([0, 0])
    _, _, over, _, info = envs.step([0, 39, 0])
    assert over.tolist() == info["impossible"].tolist() == [False, True, False]


def test_rendering_shows_the_board():
    text, picture = (gymnasium.make(NAME, height=4, render_mode=m) for m in ("ansi", "rgb_array"))
    for env in (text, picture):
        env.reset(seed=0)
        env.step(0)
    rows = text.render().splitlines()
    assert len(rows) == 5 and "".join(rows[1:]).count("#") == 4 and "#" in rows[-1]
    assert picture.render().shape == (7 * 16, 10 * 16, 3)


def pieces_to_come(env, steps=12):
    return [int(env.step(step % 7)[4]["piece"]) for step in range(steps)]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))])
def test_a_copy_goes_on_as_the_original_does(clone):
    envs = gymnasium.make_vec(NAME, 2, height=6, max_episode_steps=3, dealer="bag", preview=2)
    envs.reset(seed=np.array([5, 9]))
    for _ in range(20):
        other = clone(envs)
        actions = envs.action_space.sample(mask=tuple(envs.action_masks().astype(np.int8)))
        (observations, *_, info), copied = envs.step(actions), other.step(actions)
        assert np.array_equal(observations, copied[0])
        assert np.array_equal(info["action_mask"], envs.action_masks())

    env = gymnasium.make(NAME, height=24)
    env.reset(seed=0)
    env.step(0)
    same, reseeded, again = clone(env), clone(env), clone(env)
    reseeded.np_random, again.np_random = np.random.default_rng(1), np.random.default_rng(1)
    assert pieces_to_come(env) == pieces_to_come(same) != (found := pieces_to_come(reseeded))
    assert found == pieces_to_come(again)


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_random_actions_reach_every_placement_under_any_vectoriser(mode):
    envs = gymnasium.make_vec(NAME, 2, mode, height=6)
    assert type(envs.single_action_space) is gymnasium.spaces.Discrete
    assert b"minolab" not in pickle.dumps([envs.single_action_space, envs.single_observation_space])
    envs.single_action_space.seed(0)
    assert len({envs.single_action_space.sample() for _ in range(1000)}) == 40
    envs.reset(seed=0)
    envs.action_space.seed(0)
    assert any(envs.step(envs.action_space.sample())[4]["impossible"].any() for _ in range(20))
    _, info = envs.reset(seed=0, options={"board": [63] + [0] * 9, "piece": 0})
    assert np.array_equal(minolab.safe_actions(info["board"], info["piece"]), info["action_mask"])
    envs.close()


def test_reset_takes_a_board_and_a_piece_and_refuses_the_rest():
    env, board = gymnasium.make(NAME, height=4), [0] * 4 + [1] * 6
    _, info = env.reset(seed=0, options={"board": board, "piece": "I"})
    assert (info["board"].tolist(), info["piece"]) == (board, 0)
    for options, message in [
        ({"bord": board}, "no option 'bord'"),
        ({"board": [31] + [0] * 9}, "5 rows high"),
        ({"board": board[1:]}, r"must have shape \[10\]"),
        ({"piece": 7}, "from 0 to 6"),
    ]:
        with pytest.raises(ValueError, match=message):
            env.unwrapped.reset(options=options)
    assert env.step(0)[1] == 1

    env.reset(options={"board": [15, 0] * 5, "piece": 1})
    assert env.step(0)[2]


def test_with_autoreset_disabled_an_ended_game_waits():
    envs = gymnasium.make_vec(NAME, 2, autoreset_mode=AutoresetMode.DISABLED)
    envs.reset(seed=0)
    over = envs.step([39, 0])[2]
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step([0, 0])
    _, info = envs.reset(options={"reset_mask": over})
    assert info["board"].any(axis=1).tolist() == [False, True]


def test_boards_that_have_lost_their_height_are_not_taken_for_20_rows():
    env = gymnasium.make(NAME, height=4)
    infos = [env.reset(seed=seed)[1] for seed in (0, 1)]
    boards, pieces = [info["board"] for info in infos], [0, 0]
    for call in (minolab.Agent("tuned"), minolab.safe_actions, minolab.afterstates):
        with pytest.raises(ValueError, match="give the height"):
            call(np.stack(boards), pieces)
    # An I that stands in the first column fills it, so there is no room for a second.
    after, _ = minolab.afterstates(boards, pieces)
    tallest = after[0][after[0][:, 0].argmax()][None]
    assert np.array_equal(minolab.safe_actions(tallest, [0]), minolab.safe_actions(tallest, [0], 4))
    assert minolab.safe_actions(tallest, [0]).sum() < minolab.safe_actions(tallest, [0], 20).sum()
    del env
    assert minolab.safe_actions(tallest.tolist(), [0]).sum() == 17


@pytest.mark.parametrize("mask", [[0, 2], [True, False, True]])
def test_a_reset_mask_is_a_boolean_for_each_game(mask):
    envs = gymnasium.make_vec(NAME, 2)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match="2 booleans"):
        envs.reset(options={"reset_mask": np.array(mask)})


def test_a_chosen_first_piece_comes_out_of_the_bag():
    envs = gymnasium.make_vec(NAME, 8, height=24, dealer="bag")
    info = envs.reset(seed=0, options={"piece": "I"})[1]
    dealt = []
    for _ in range(7):
        dealt.append(info["piece"])
        info = envs.step(minolab.Agent("tuned")(info["board"], info["piece"]).argmax(axis=1))[4]
    assert not dealt[0].any()
    assert (np.arange(7) == np.sort(dealt, axis=0).T).all()

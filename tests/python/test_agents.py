"""What a function is shown as an agent, and what an `Agent` keeps."""

import pickle

import numpy as np
import pytest

import minolab

EMPTY = np.zeros((1, 10), np.uint32)


@pytest.mark.filterwarnings("ignore:Warning for")
@pytest.mark.parametrize("hold", [False, True])
@pytest.mark.parametrize("head", ["policy", "afterstate"])
def test_a_function_that_takes_no_preview_plays_the_same_games_with_one(head, hold):
    scorer = minolab.Agent("scorer-hold" if hold else "scorer-bag")

    def policy(boards, pieces, bag, held, hold_used):
        more = dict(held=held, hold_used=hold_used) if hold else {}
        return scorer(boards, pieces, bag=bag, **more)

    def judge(boards, bag):
        heights = np.log2(boards + 1.0)
        return -(heights**2 * (1 + bag[:, np.arange(10) % 7])).sum(axis=1)

    agent = minolab.Agent.from_function(policy if head == "policy" else judge, head=head)
    rules = dict(dealer="bag", hold=hold, pieces=60, games=8)
    blind, shown = (minolab.evaluate(agent, preview=count, **rules) for count in (0, 5))
    assert blind.clears == shown.clears and sum(blind.clears) > 0


def test_an_agent_is_loaded_again_only_after_its_own_failure():
    calls = []

    def policy(boards, pieces):
        calls.append(len(boards))
        if len(calls) == 1:
            raise KeyError("mine")
        return np.zeros((len(boards), 40))

    agent = minolab.Agent.from_function(policy, height=6)
    player = agent._player
    with pytest.raises(ValueError, match="rows high"):
        agent.score([[255] + [0] * 9], [0])
    assert agent._player is player
    del player
    with pytest.raises(KeyError, match="mine"):
        agent.score(EMPTY, [0])
    assert agent.score(EMPTY, [0])[0, 0] == 0


def test_a_pickle_carries_no_built_in_model():
    agent = minolab.Agent("Policy,rerank=tuned")
    assert agent._player.files() == {}
    assert np.array_equal(pickle.loads(pickle.dumps(agent))(EMPTY, [2]), agent(EMPTY, [2]))

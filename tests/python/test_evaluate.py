import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import minolab

ROOT = Path(__file__).parents[2]


@pytest.mark.filterwarnings("ignore:Warning for")
@pytest.mark.parametrize(
    ("options", "spec", "flags"),
    [
        ({"games": 300}, "policy", "--games 300"),
        ({"method": "splitting", "moves": 1e6}, "policy", "--method splitting --moves 1M"),
        ({"games": 50, "dealer": "worst"}, "policy", "--games 50 --dealer worst"),
        (
            {"games": 50, "rerank": "bcts", "top_p": 0.9},
            "policy,rerank=bcts,top-p=0.9",
            "--games 50",
        ),
    ],
)
def test_a_callable_gets_the_commands_figures(cli, options, spec, flags):
    agent, sizes, threads = minolab.Agent("policy", height=6), [], set()

    def policy(boards, pieces):
        sizes.append(len(boards))
        threads.add(threading.current_thread())
        return agent.score(boards, pieces)

    expected = cli("eval", spec, "--height", 6, "--seed", 4, *flags.split())["results"][0]
    for measured in (policy, "policy"):
        result = minolab.evaluate(measured, height=6, seed=4, **options)
        assert (result.mean_lines, list(result.ci95)) == (expected["mean_lines"], expected["ci95"])
        assert result.at_least == expected["at_least"]
        assert (result.method, result.warnings) == (expected["method"], expected["warnings"])
    assert max(sizes) >= options.get("games", 1000) and threads == {threading.current_thread()}


def test_a_subclass_plays_by_its_own_scores():
    class Worst(minolab.Agent):
        def score(self, boards, pieces):
            return np.nan_to_num(-super().score(boards, pieces))

    assert minolab.evaluate(Worst("bcts", height=6), games=50).mean_lines < 1


def test_a_policy_sees_the_preview_or_its_result_says_that_it_did_not():
    agent, seen = minolab.Agent("dt10"), []

    def sighted(boards, pieces, preview):
        seen.append((pieces[0], *preview[0]))
        return agent(boards, pieces)

    assert minolab.evaluate(sighted, 6, preview=2, games=1).warnings == []
    assert len(seen) > 5 and all(a[1:] == b[:2] for a, b in zip(seen, seen[1:], strict=False))
    for blind in [lambda boards, pieces: agent(boards, pieces), "policy"]:
        with pytest.warns(RuntimeWarning, match="no preview"):
            assert "no preview" in minolab.evaluate(blind, 6, preview=1, games=5).warnings[0]
        assert minolab.evaluate(blind, 6, preview=1, games=5, top_p=0.9).warnings == []


def test_an_agent_keeps_its_weights_when_its_file_changes(tmp_path):
    file, position = tmp_path / "best.json", ([[3, 1, 0, 0, 0, 0, 0, 0, 1, 1]], [2])
    file.write_text('{"weights": {"holes": -4, "landing_height": -1}}')
    agents = [minolab.Agent(name) for name in (file, f"policy,rerank={file}")]
    saved = pickle.dumps(agents)
    file.write_text('{"weights": {"holes": -1, "landing_height": -9}}')
    for agent, copy in zip(agents, pickle.loads(saved), strict=True):
        assert np.array_equal(copy(*position), agent(*position))
        assert not np.array_equal(minolab.Agent(agent.name)(*position), agent(*position))
    file.unlink()
    assert minolab.evaluate(agents[0], 5, depth=1, games=5).games == 5


def test_doubts_are_warnings():
    with pytest.warns(RuntimeWarning, match="budget ran out"):
        minolab.evaluate("bcts", height=6, method="play", precision=0.001, moves=5000)


@pytest.mark.parametrize("method", ["auto", "play", "splitting"])
def test_a_users_exception_comes_back_as_itself(method):
    class Own(Exception):
        pass

    own, calls = Own("mine"), []

    def policy(boards, pieces):
        calls.append(1)
        if len(calls) == 3:
            raise own
        return np.zeros((len(boards), 40))

    with pytest.raises(Own) as caught:
        minolab.evaluate(policy, method=method, top_p=0.5)
    assert caught.value is own and len(calls) == 3


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (lambda n: np.zeros((n, 34)), ValueError, r"shape \[5, 40\], not \[5, 34\]"),
        (lambda n: np.full((n, 40), -np.inf), ValueError, "-inf for every safe action"),
        (lambda n: None, ValueError, "not NoneType"),
        (lambda n: np.full((n, 40), "a"), TypeError, "real numbers"),
        (lambda n: np.full((n, 40), np.nan), ValueError, "NaN for action 0 of piece"),
    ],
)
def test_a_wrong_answer_is_named(answer, error, message):
    with pytest.raises(error, match=message):
        minolab.evaluate(lambda boards, pieces: answer(len(boards)), games=5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"height": 3}, "from 4 to 24"),
        ({"games": -1}, "games must be"),
        ({"seconds": float("nan")}, "seconds must be"),
        ({"method": "guess"}, "splitting"),
        ({"top_p": 2}, "top-p must be"),
    ],
)
def test_a_wrong_setting_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        minolab.evaluate("policy", **options)


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
@pytest.mark.parametrize(
    "call",
    [
        "minolab.evaluate('bcts', games=10**6)",
        "minolab.evaluate(lambda *rows: agent.score(*rows), games=10**6)",
        "minolab.evaluate(lambda *rows: agent.score(*rows), top_p=1, depth=2, games=10**6)",
        "minolab.Agent('bcts,depth=2').score(np.zeros((10**6, 10), int), np.zeros(10**6, int))",
    ],
)
def test_a_long_call_lets_other_threads_run_and_obeys_ctrl_c(call):
    # None of these would end for hours, and the signal comes from a thread that needs the GIL.
    program = f"""
import os, threading, numpy as np, minolab
agent = minolab.Agent('bcts')
threading.Timer(0.5, os.kill, (os.getpid(), {signal.SIGINT.value})).start()
try:
    {call}
except KeyboardInterrupt:
    print(minolab.evaluate('bcts', height=4, games=10).games)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (done.stdout.strip(), done.stderr) == (b"10", b"")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_forked_child_has_threads_of_its_own():
    program = """
import os, numpy as np, minolab
score = lambda: minolab.Agent('bcts').score(np.zeros((5000, 10), int), np.zeros(5000, int))
score()
if os.fork() == 0:
    os._exit(len(score()) // 1000)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert done.stdout.strip() == b"5"


def mean_lines(*words):
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return float(done.stdout.splitlines()[-1].split()[0].replace(",", ""))


def test_the_examples_learn(data):
    def random_play(height):
        return minolab.evaluate("random", height=height, games=2000).ci95[1]

    examples = ROOT / "python/examples"
    transformer = mean_lines(examples / "column_transformer.py", data, "--steps", 120)
    assert transformer > 3 * random_play(7)
    ppo = mean_lines(examples / "masked_ppo.py", "--height", 4, "--steps", 30_000)
    assert ppo > 1.5 * random_play(4)

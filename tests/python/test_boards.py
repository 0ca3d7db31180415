import json
import pickle

import numpy as np
import plain
import pyarrow.parquet as pq
import pytest

import minolab

ENCODINGS = [
    "cells",
    "steps",
    "heights-holes",
    "patterns",
    "patterns-rows",
    "patterns-shapes",
    "columns",
]


def random_boards(height, count=400):
    generator = np.random.default_rng(height)
    shape = (count, 10)
    cells = generator.integers(1 << height, size=shape) | generator.integers(
        1 << height, size=shape
    )
    boards = cells & ((1 << generator.integers(height + 1, size=shape)) - 1)
    boards[:, 0] &= ~np.bitwise_and.reduce(boards, axis=1)
    return boards, generator.integers(7, size=count)


@pytest.mark.parametrize("height", [4, 11, 24])
def test_encodings_and_masks_equal_the_plain_ones(height):
    boards, pieces = random_boards(height)
    for encoding in ENCODINGS:
        for given in (pieces, None):
            found = minolab.encode(boards, given, encoding, height=height)
            assert found.dtype == np.float32
            assert np.array_equal(found, plain.encode(boards, encoding, height, given))
    for overflow in ("fit-first", "clear-first"):
        expected = plain.safe_actions(boards, pieces, {"height": height, "overflow": overflow})
        assert np.array_equal(minolab.afterstates(boards, pieces, height, overflow)[1], expected)


def test_an_afterstate_has_its_rows_cleared():
    after, safe = minolab.afterstates([[3] * 9 + [0]], [0], height=4)
    assert after.shape == (1, 40, 10) and after[0, 19].tolist() == [0] * 9 + [3]
    assert np.flatnonzero(safe[0]).tolist() == [*range(7), 19]


def test_any_layout_of_integers_is_taken():
    boards, pieces = random_boards(10)
    expected = minolab.encode(boards.astype(np.uint32), pieces.astype(np.uint8), height=10)
    for form in (boards.tolist(), np.asfortranarray(boards), boards.astype(">u4")):
        assert np.array_equal(minolab.encode(form, pieces.tolist(), height=10), expected)
    assert np.array_equal(minolab.encode(boards[::2], pieces[::2], height=10), expected[::2])
    assert minolab.Agent("bcts").score(boards[:0], pieces[:0]).shape == (0, 40)


@pytest.mark.parametrize(
    ("boards", "pieces", "error", "message"),
    [
        ([0] * 10, [0], ValueError, r"boards must have shape \[n, 10\], not \[10\]"),
        ([[0.5] * 10], [0], TypeError, "boards must hold integers, not float64"),
        ([[0] * 10], [0, 1], ValueError, r"pieces must have shape \[1\], not \[2\]"),
        ([[0] * 10], [7], ValueError, r"pieces\[0\] is 7"),
        ([[0] * 10], [256], ValueError, r"pieces\[0\] is 256"),
        ([[0] * 9 + [-1]], [0], ValueError, r"boards\[0, 9\] is -1"),
        ([[0] * 9 + [1 << 32]], [0], ValueError, r"boards\[0, 9\] is 4294967296"),
        ([[0] * 10, [1] * 10], [0, 0], ValueError, r"boards\[1\]: row 1 from the floor is full"),
        ([[0] * 9 + [1 << 20]], [0], ValueError, r"boards\[0\]: the stack is 21 rows high"),
    ],
)
def test_a_wrong_board_or_piece_is_named(boards, pieces, error, message):
    for function in (minolab.encode, minolab.afterstates, minolab.Agent("bcts").score):
        with pytest.raises(error, match=message):
            function(boards, pieces)


def test_wrong_names_list_the_right_ones(tmp_path):
    with pytest.raises(ValueError, match=r'"pixels"; use one of cells, heights-holes'):
        minolab.encode([[0] * 10], [0], "pixels")
    with pytest.raises(ValueError, match="champion-10"):
        minolab.Agent("champion")
    with pytest.raises(FileNotFoundError, match="model.safetensors"):
        minolab.Agent(tmp_path)
    with pytest.raises(ValueError, match="made for 10×10"):
        minolab.Agent("champion-10", height=20).score([[0] * 10], [0])


@pytest.mark.parametrize("name", ["champion-10", "policy", "bcts,depth=1"])
def test_an_agent_scores_as_the_command_does(cli, name):
    agent = pickle.loads(pickle.dumps(minolab.Agent(name, height=10)))
    asked = ["--agent", name, "--height", 10, "--board", "-", "--piece", "T", "--device", "cpu"]
    placements = cli("suggest", *asked, board="#.........\n###.##...#")["placements"]
    scores = agent.score([[3, 1, 1, 0, 1, 1, 0, 0, 0, 1]] * 700, [2] * 700)
    expected = np.full(40, -np.inf)
    for each in placements:
        expected[10 * each["rotation"] + each["column"]] = each["score"]
    np.testing.assert_allclose(scores, np.tile(expected, (700, 1)), rtol=1e-5)


def test_a_dataset_gives_every_row_once_with_its_soft_targets(data):
    dataset, table = minolab.Dataset(data), pq.read_table(data / "train")
    assert (dataset.height, dataset.overflow, dataset.rows()) == (7, "clear-first", 7200)

    def read(name, **options):
        batches = dataset.batches("train", "patterns", batch_size=500, **options)
        return np.concatenate([getattr(batch, name) for batch in batches])

    boards, pieces = read("boards"), read("pieces")
    assert boards.tolist() == table["board"].to_pylist()
    assert read("actions").tolist() == table["action"].to_pylist()
    assert np.array_equal(read("inputs"), minolab.encode(boards, pieces, "patterns", 7))
    scores = np.array(table["scores"].to_pylist())
    temperature = json.loads((data / "manifest.json").read_text())["teacher"]["temperature"]
    shares = np.exp((scores - scores.max(axis=1, keepdims=True)) / temperature)
    expected = shares / shares.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(read("targets"), expected, atol=1e-4)

    shuffled = read("boards", seed=1, memory_limit=100_000)
    assert np.array_equal(shuffled, read("boards", seed=1, memory_limit=100_000))
    assert not np.array_equal(shuffled, read("boards", seed=2, memory_limit=100_000))
    assert sorted(shuffled.tolist()) == sorted(boards.tolist()) != shuffled.tolist()
    with pytest.raises(ValueError, match="train, validation, test"):
        dataset.batches("val")

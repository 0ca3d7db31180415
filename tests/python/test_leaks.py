"""A game keeps its split wherever its rows go, and a score on trained games says so."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import run

import minolab

SPLITS = ["train", "validation", "test"]
FIT = ["--height", 10, "--arch", "mlp:64", "--epochs", 2, "--batch-size", 256, "--device", "cpu"]


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ours")
    run("generate", "--height", 10, "--samples", "40k", "--scores", "--out", folder / "d")
    run("train", "--data", folder / "d", *FIT, "--out", folder / "model")
    return folder


def merged(ours):
    return pd.concat([pd.read_parquet(ours / "d" / split) for split in SPLITS], ignore_index=True)


def marks(model, data):
    return run("eval", model, "--data", data, "--height", 10, "--games", 1)["results"][0]


def test_splits_that_are_saved_as_one_file_stay_apart(ours, tmp_path):
    merged(ours).sample(frac=1, random_state=0).to_parquet(tmp_path / "all.parquet")
    found = run("inspect", tmp_path / "all.parquet", "--height", 10)
    assert found["counts"] == {"train": 36_000, "validation": 2000, "test": 2000}
    run("train", "--data", tmp_path / "all.parquet", *FIT, "--out", tmp_path / "model")
    result = marks(tmp_path / "model", ours / "d")
    assert (result["split"], result["trained_on_share"]) == ("test", None)


def test_generated_games_keep_their_split_beside_a_users_own(ours, tmp_path):
    frame = merged(ours)
    mine = frame[:50].assign(game=1_700_000_000_123)
    pd.concat([frame, mine]).to_parquet(tmp_path / "all.parquet")
    counts = run("inspect", tmp_path / "all.parquet", "--height", 10)["counts"]
    assert sorted(counts[split] % 2000 for split in SPLITS) == [0, 0, 50]

    frame.assign(game=frame.index % 6 * 1_000_000).to_parquet(tmp_path / "workers.parquet")
    with pytest.warns(UserWarning, match="only 33.3% of the rows are for training"):
        minolab.Dataset(tmp_path / "workers.parquet", height=10)


def test_renumbered_games_are_still_known_to_have_been_trained_on(ours, tmp_path):
    frame = merged(ours)
    frame.assign(game=frame.groupby("game").ngroup()).to_parquet(tmp_path / "all.parquet")
    run("train", "--data", tmp_path / "all.parquet", *FIT, "--out", tmp_path / "model")
    result = marks(tmp_path / "model", ours / "d")
    assert result["trained_on_share"] > 0.6 and "it was trained on about" in result["warnings"][0]


def test_a_splits_folder_keeps_its_name(ours, tmp_path):
    for split in SPLITS:
        assert marks(ours / "model", ours / "d" / split)["split"] == split
    assert marks(ours / "model", ours / "d/test")["agreement"] == pytest.approx(
        marks(ours / "model", ours / "d")["agreement"], abs=0.01
    )
    shutil.copytree(ours / "d/train", tmp_path / "copy")
    copied = marks(ours / "model", tmp_path / "copy")
    assert (copied["split"], copied["trained_on_share"]) == ("train", 1)


def test_agreement_is_also_given_on_unseen_positions(ours):
    dataset, agent = minolab.Dataset(ours / "d"), minolab.Agent(ours / "model")
    [train], [test] = (dataset.batches(split, batch_size=40_000) for split in ["train", "test"])
    mirror = np.array([0, 1, 2, 4, 3, 6, 5])
    seen = {*map(tuple, np.c_[train.boards, train.pieces].tolist())}
    seen |= {*map(tuple, np.c_[train.boards[:, ::-1], mirror[train.pieces]].tolist())}
    unseen = np.array([tuple(row) not in seen for row in np.c_[test.boards, test.pieces].tolist()])
    chosen = test.targets[np.arange(len(test)), agent(test.boards, test.pieces).argmax(axis=1)]
    agrees = np.isclose(chosen, test.targets.max(axis=1), rtol=1e-4)
    assert 0.5 < unseen.mean() < 0.99
    found = marks(ours / "model", ours / "d")["unseen_agreement"]
    assert found == pytest.approx(agrees[unseen].mean(), abs=0.001)


def as_doubles(scores):
    return scores.astype(float)


def with_nan(scores):
    return np.where(np.isfinite(scores), scores, np.nan)


@pytest.mark.parametrize("save", [np.array, as_doubles, with_nan])
def test_a_users_scores_make_soft_labels(ours, tmp_path, save):
    frame = pd.read_parquet(ours / "d/test")
    frame.assign(scores=frame.scores.map(save)).to_parquet(tmp_path / "mine.parquet")
    [theirs], [own] = (
        minolab.Dataset(path, height=10).batches("test", batch_size=2000)
        for path in (tmp_path / "mine.parquet", ours / "d")
    )
    assert theirs.targets.max(axis=1).mean() < 0.9
    assert np.abs(theirs.targets - own.targets).sum(axis=1).mean() < 0.1


@pytest.mark.parametrize("spoil", [lambda own: -with_nan(own), lambda own: own[:34]])
def test_scores_that_do_not_fit_the_action_are_not_taught(ours, tmp_path, spoil):
    frame = pd.read_parquet(ours / "d/test")
    frame.assign(scores=frame.scores.map(spoil)).to_parquet(tmp_path / "a")
    with pytest.warns(UserWarning, match="higher is better"):
        [batch] = minolab.Dataset(tmp_path / "a", height=10).batches("test", batch_size=2000)
    assert (batch.targets.argmax(axis=1) == batch.actions).mean() > 0.99


def test_each_source_keeps_its_own_mirroring(ours, tmp_path):
    pd.read_parquet(ours / "d/train").to_parquet(tmp_path / "mine.parquet")
    run("train", "--data", ours / "d", tmp_path / "mine.parquet", *FIT, "--out", tmp_path / "a")
    assert run("inspect", tmp_path / "a")["provenance"]["mirrored"] == [True, False]

"""`Dataset.batches`, and batches in other processes."""

import pickle

import numpy as np
import pytest

import minolab


def rows(batches):
    return [tuple(row) for own in batches for row in np.c_[own.boards, own.pieces, own.actions]]


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize("split", ["train", "test"])
def test_shards_share_out_every_row_equally(data, split, seed):
    dataset = minolab.Dataset(data)
    shards = [rows(dataset.batches(split, seed=seed, shard=(at, 7))) for at in range(7)]
    assert sorted(sum(shards, [])) == sorted(rows(dataset.batches(split)))
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
    with pytest.raises(ValueError, match="from 0 to 6, not 7"):
        dataset.batches(split, shard=(7, 7))


def test_a_mirrored_row_teaches_the_mirrored_move(data):
    dataset, rules = minolab.Dataset(data), (7, "clear-first")
    [plain], [shown] = (dataset.batches("test", seed=1, mirror=own) for own in (False, True))
    flipped = (shown.boards != plain.boards).any(axis=1)
    assert 0.35 < flipped.mean() < 0.6
    assert np.array_equal(shown.boards[flipped], plain.boards[flipped, ::-1])
    each = np.arange(len(plain))
    before, after = (
        minolab.afterstates(own.boards, own.pieces, *rules)[0][each, own.actions]
        for own in (plain, shown)
    )
    assert np.array_equal(after[flipped], before[flipped, ::-1])
    assert np.array_equal(shown.targets[each, shown.actions], plain.targets[each, plain.actions])
    assert np.allclose((shown.targets * shown.safe).sum(axis=1), 1)


def test_a_batch_pickles(data):
    batch = next(minolab.Dataset(data).batches())
    copy = pickle.loads(pickle.dumps(batch))
    for name in ["boards", "pieces", "inputs", "safe", "actions", "targets"]:
        assert np.array_equal(getattr(copy, name), getattr(batch, name))


def test_a_data_loaders_workers_each_read_their_own_rows(data):
    from torch.utils.data import DataLoader, IterableDataset, get_worker_info

    dataset = minolab.Dataset(data)

    class Batches(IterableDataset):
        def __iter__(self):
            worker = get_worker_info()
            return dataset.batches(seed=0, shard=(worker.id, worker.num_workers))

    loader = DataLoader(Batches(), None, num_workers=2, timeout=60, multiprocessing_context="fork")
    assert sorted(rows(loader)) == sorted(rows(dataset.batches()))

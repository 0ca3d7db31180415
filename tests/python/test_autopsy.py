"""An autopsy's boards, as Python reads them."""

import numpy as np
import pandas as pd
import pytest

import minolab


def test_deaths_are_a_table_and_a_dataset(cli, tmp_path):
    flags = "autopsy lee --height 8 --moves 300k --deaths 64"
    found = cli(*flags.split(), "--out", tmp_path)
    rows = pd.read_parquet(tmp_path / "deaths.parquet")

    turns = rows[rows.turning]
    assert len(turns) == found["deaths"]
    shares = {kind["name"]: kind["share"] for kind in found["kinds"]}
    assert turns.groupby("kind").weight.sum().to_dict() == pytest.approx(shares)

    boards = np.stack(rows.board)
    after, _ = minolab.afterstates(boards, rows.piece.to_numpy(), height=8)
    assert (after[np.arange(len(rows)), rows.played] == np.stack(rows.after)).all()
    assert (rows.action_score >= rows.played_score).all()

    dataset = minolab.Dataset(tmp_path)
    assert dataset.height == 8
    assert sum(dataset.rows(split) for split in ["train", "validation", "test"]) == len(rows)

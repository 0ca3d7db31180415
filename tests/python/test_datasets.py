from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from minolab_data import batches

Minolab = Callable[..., Any]
RULES = ["--height", "7", "--overflow", "clear-first"]


def test_pyarrow_and_polars_read_a_split(data: Path) -> None:
    table, frame = pq.read_table(data / "train"), pl.read_parquet(data / "train")
    names = ["game", "ply", "board", "piece", "action", "heights", "holes", "scores"]
    assert table.column_names == frame.columns == names
    assert table.num_rows == len(frame) == 7200
    assert table["board"].to_pylist() == frame["board"].to_list()
    assert (frame["scores"].list.arg_max() == frame["action"]).all()


def test_the_mask_is_the_set_of_scored_actions(data: Path) -> None:
    safe = np.vstack([batch[1] for batch in batches(data, "train", "steps", size=300)])
    scores = np.array(pq.read_table(data / "train")["scores"].to_pylist())
    assert np.array_equal(safe, np.isfinite(scores))


@pytest.mark.parametrize("codec", ["snappy", "gzip", "zstd", "lz4", "brotli", None])
def test_files_rewritten_by_pandas_hold_the_same_rows(
    minolab: Minolab, data: Path, tmp_path: Path, codec: Any
) -> None:
    frame = pd.read_parquet(data / "train")[["action", "piece", "board", "game"]]
    frame = frame[frame.piece != 1].astype({"piece": "int64", "action": "int16"})
    frame.to_parquet(tmp_path / "mine.parquet", compression=codec, row_group_size=1000)
    ours, theirs = (minolab("inspect", path, *RULES) for path in (data / "train", tmp_path))
    assert theirs["rows"] == len(frame)
    assert theirs["labels"] == [*ours["labels"][:1], [0] * 40, *ours["labels"][2:]]


def test_a_polars_file_trains(minolab: Minolab, data: Path, tmp_path: Path) -> None:
    types = {"board": pl.Array(pl.UInt16, 10), "game": pl.UInt32, "piece": pl.Int8}
    frame = pl.read_parquet(data / "train").filter(pl.col("ply") > 1).cast(types)
    frame.sample(fraction=1, shuffle=True, seed=0).write_parquet(tmp_path / "mine.parquet")
    flags = ["--arch", "mlp:32", "--batch-size", "64", "--device", "cpu", "--out", tmp_path / "a"]
    trained = minolab("train", "--data", tmp_path / "mine.parquet", *RULES, *flags)
    assert trained["validation_agreement"] > 0.25


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("piece", 7, "row 5: piece is 7"),
        ("piece", None, "row 5: piece is null"),
        ("action", 39, "row 5: action 39 is not a placement"),
        ("board", [0] * 9, "row 5: board must have 10 numbers"),
        ("board", [0] * 11, "row 5: board must have 10 numbers"),
        ("board", [1] * 10, "row 5: row 1 from the floor is full"),
        ("board", [-1] + [0] * 9, "row 5: the board"),
        ("board", [255] + [0] * 9, "row 5: the stack is 8 rows high"),
    ],
)
def test_a_bad_row_is_named(
    minolab: Minolab, data: Path, tmp_path: Path, column: str, value: object, message: str
) -> None:
    columns = pl.read_parquet(data / "test").to_dict(as_series=False)
    columns[column][5] = value
    pl.DataFrame(columns).write_parquet(tmp_path / "bad.parquet")
    with pytest.raises(RuntimeError, match=f"bad.parquet: {message}"):
        minolab("inspect", tmp_path / "bad.parquet", *RULES)

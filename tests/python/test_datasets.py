import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import BINARY

import minolab

Cli = Callable[..., Any]
RULES = ["--height", "7", "--overflow", "clear-first"]


def test_pyarrow_and_polars_read_a_split(data: Path) -> None:
    table, frame = pq.read_table(data / "train"), pl.read_parquet(data / "train")
    names = ["game", "ply", "board", "piece", "action", "heights", "holes", "scores"]
    assert table.column_names == frame.columns == names
    assert table.num_rows == len(frame) == 7200
    assert table["board"].to_pylist() == frame["board"].to_list()
    assert (frame["scores"].list.arg_max() == frame["action"]).all()


def test_the_mask_is_the_set_of_scored_actions(data: Path) -> None:
    safe = np.vstack([batch.safe for batch in minolab.Dataset(data).batches("train", "steps", 300)])
    scores = np.array(pq.read_table(data / "train")["scores"].to_pylist())
    assert np.array_equal(safe, np.isfinite(scores))


@pytest.mark.parametrize("codec", ["snappy", "gzip", "zstd", "lz4", "brotli", None])
def test_files_rewritten_by_pandas_hold_the_same_rows(
    cli: Cli, data: Path, tmp_path: Path, codec: Any
) -> None:
    frame = pd.read_parquet(data / "train")[["action", "piece", "board", "game"]]
    frame = frame[frame.piece != 1].astype({"piece": "int64", "action": "int16"})
    frame.to_parquet(tmp_path / "mine.parquet", compression=codec, row_group_size=1000)
    ours, theirs = (cli("inspect", path, *RULES) for path in (data / "train", tmp_path))
    assert theirs["rows"] == len(frame)
    assert theirs["labels"] == [*ours["labels"][:1], [0] * 40, *ours["labels"][2:]]


def test_a_polars_file_trains(cli: Cli, data: Path, tmp_path: Path) -> None:
    types = {"board": pl.Array(pl.UInt16, 10), "game": pl.UInt32, "piece": pl.Int8}
    frame = pl.read_parquet(data / "train").filter(pl.col("ply") > 1).cast(types)
    frame.sample(fraction=1, shuffle=True, seed=0).write_parquet(tmp_path / "mine.parquet")
    flags = ["--arch", "mlp:32", "--batch-size", "64", "--device", "cpu", "--out", tmp_path / "a"]
    trained = cli("train", "--data", tmp_path / "mine.parquet", *RULES, *flags)
    assert trained["validation_agreement"] > 0.25


def by_extension(frame: pd.DataFrame, folder: Path) -> None:
    for index, name in enumerate(["a.parquet", "b.parquet.gzip", "c.pq", "d.parq", "part-0"]):
        frame.iloc[index::5].to_parquet(folder / name)


def as_spark_leaves_it(frame: pd.DataFrame, folder: Path) -> None:
    (folder / "_temporary/0").mkdir(parents=True)
    for name in ["part-0.parquet", "_temporary/0/part-0.parquet", ".part-0.parquet"]:
        frame.to_parquet(folder / name)
    (folder / "_SUCCESS").touch()


def partitioned(frame: pd.DataFrame, folder: Path) -> None:
    frame.to_parquet(folder, partition_cols=["piece", "action"])


def partitioned_by_letter(frame: pd.DataFrame, folder: Path) -> None:
    frame["piece"] = ["IOTSZJL"[piece] for piece in frame.piece]
    frame.to_parquet(folder, partition_cols=["piece"])


def as_floats_and_letters(frame: pd.DataFrame, folder: Path) -> None:
    frame = frame.astype({"game": "float64", "action": "float32"})
    frame["board"] = [board.astype(float) for board in frame.board]
    frame["piece"] = pd.Categorical(["iotszjl"[piece] for piece in frame.piece])
    frame.to_parquet(folder / "mine.parquet")


@pytest.mark.parametrize(
    "save",
    [by_extension, as_spark_leaves_it, partitioned, partitioned_by_letter, as_floats_and_letters],
)
def test_a_folder_is_read_as_pyarrow_reads_it(
    cli: Cli, data: Path, tmp_path: Path, save: Callable[[pd.DataFrame, Path], None]
) -> None:
    save(pd.read_parquet(data / "train"), tmp_path)
    ours, theirs = (cli("inspect", path, *RULES) for path in (data / "train", tmp_path))
    assert theirs["rows"] == pq.read_table(tmp_path).num_rows == 7200
    for key in ["games", "counts", "labels", "heights"]:
        assert theirs[key] == ours[key]


def test_streaming_does_not_depend_on_row_groups_or_pages(
    cli: Cli, data: Path, tmp_path: Path
) -> None:
    layouts: list[dict[str, Any]] = [
        {},
        {"row_group_size": 700},
        {"data_page_size": 500, "write_batch_size": 50, "use_dictionary": False},
        {"data_page_size": 500, "data_page_version": "2.0", "write_page_index": True},
    ]
    flags = ["--arch", "mlp:4", "--epochs", "1", "--device", "cpu", "--memory-limit", "100k"]
    losses = set()
    for index, layout in enumerate(layouts):
        path, out = tmp_path / f"{index}.parquet", tmp_path / str(index)
        pq.write_table(pq.read_table(data / "train"), path, **layout)
        best = cli("train", "--data", path, *RULES, *flags, "--out", out)["best"]
        losses.add((best["train_loss"], best["validation_loss"]))
    assert len(losses) == 1


def test_a_file_past_the_limit_is_refused_before_its_rows_are_read(
    cli: Cli, tmp_path: Path
) -> None:
    nulls = pa.table({"game": pa.nulls(1_000_000, pa.int8())})
    with pq.ParquetWriter(tmp_path / "long.parquet", nulls.schema) as writer:
        for _ in range(51):
            writer.write_table(nulls)
    with pytest.raises(RuntimeError, match="more than 50000000 rows"):
        cli("inspect", tmp_path / "long.parquet")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("piece", 7, "row 5: piece is 7"),
        ("piece", None, "row 5: piece is null"),
        ("action", 2.5, "row 5: action holds 2.5, which is not a whole number"),
        ("game", float("nan"), "row 5: game holds NaN"),
        ("piece", "Q", 'row 5: piece is "Q"'),
        ("action", 39, "row 5: action 39 is not a placement"),
        ("board", [0] * 9, "row 5: board must have 10 numbers"),
        ("board", [0] * 11, "row 5: board must have 10 numbers"),
        ("board", [1] * 10, "row 5: row 1 from the floor is full"),
        ("board", [-1] + [0] * 9, "row 5: the board"),
        ("board", [255] + [0] * 9, "row 5: the stack is 8 rows high"),
    ],
)
def test_a_bad_row_is_named(
    cli: Cli, data: Path, tmp_path: Path, column: str, value: object, message: str
) -> None:
    columns = pl.read_parquet(data / "test").to_dict(as_series=False)
    columns[column][5] = value
    pl.DataFrame(columns, strict=False).write_parquet(tmp_path / "bad.parquet")
    with pytest.raises(RuntimeError, match=f"bad.parquet: {message}"):
        cli("inspect", tmp_path / "bad.parquet", *RULES)


def test_boards_with_bit_0_at_the_top_draw_a_warning(data: Path, tmp_path: Path) -> None:
    frame = pd.read_parquet(data / "train")
    frame.to_parquet(tmp_path / "upright.parquet")
    frame["board"] = [[int(f"{column:07b}"[::-1], 2) for column in board] for board in frame.board]
    frame.to_parquet(tmp_path / "flipped.parquet")
    for name in ["upright", "flipped"]:
        command = [BINARY, "inspect", tmp_path / f"{name}.parquet", "--height", "20"]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert ("bit 0 is the floor" in log) == (name == "flipped")


@pytest.fixture(scope="module")
def modern(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A dataset with a bag, a preview of 2 and hold."""
    out, rules = tmp_path_factory.mktemp("modern"), dict(dealer="bag", preview=2, hold=True)
    minolab.generate("bcts", height=8, samples=2000, episode_length=10, out=out, **rules)
    return out


def seen(path: Path, **rules: Any) -> dict[str, Any]:
    """All that the training rows show of their pieces, in no order."""
    dataset = minolab.Dataset(path, height=8, **rules)
    (batch,) = dataset.batches(batch_size=10_000)
    columns = [batch.boards, batch.pieces, batch.actions, batch.held, batch.bag, batch.preview]
    return {"rules": dataset.rules, "rows": sorted(np.column_stack(columns).tolist())}


def letters(held: pd.Series, empty: str | None) -> list[str | None]:
    return [empty if piece < 0 else "IOTSZJL"[piece] for piece in held]


@pytest.mark.parametrize("partition", [None, ["held"]])
@pytest.mark.parametrize(
    "spell",
    [
        lambda held: held.where(held >= 0),
        lambda held: held.where(held >= 0).astype("Int8"),
        lambda held: held.where(held >= 0).astype("Int64"),
        lambda held: letters(held, None),
        lambda held: letters(held, "None"),
        lambda held: pd.Categorical(letters(held, None)),
    ],
)
def test_a_missing_held_piece_is_an_empty_hold(
    modern: Path, tmp_path: Path, spell: Callable[[pd.Series], Any], partition: list[str] | None
) -> None:
    frame = pd.read_parquet(modern / "train")
    assert 0 < (frame.held < 0).mean() < 1
    frame["held"] = spell(frame.held)
    frame.to_parquet(tmp_path / "mine", partition_cols=partition)
    assert seen(tmp_path / "mine") == seen(modern)


def test_a_true_nan_is_an_empty_hold_too(modern: Path, tmp_path: Path) -> None:
    held = pl.col("held").cast(pl.Float32).replace(-1, float("nan"))
    pl.read_parquet(modern / "train").with_columns(held).write_parquet(tmp_path / "mine")
    assert seen(tmp_path / "mine") == seen(modern)


@pytest.mark.parametrize(
    "rules", [dict(dealer="bag", preview=1), dict(preview=3), dict(hold=True), dict(dealer="bag")]
)
def test_the_rules_of_a_copy_follow_from_its_columns(
    cli: Cli, tmp_path: Path, rules: dict[str, Any]
) -> None:
    original = minolab.generate("bcts", height=8, samples=1000, out=tmp_path / "data", **rules)
    pd.read_parquet(tmp_path / "data/train").to_parquet(tmp_path / "copy")
    assert seen(tmp_path / "copy") == seen(tmp_path / "data")
    assert cli("inspect", tmp_path / "copy", "--height", 8)["rules"] == original.rules


def test_a_shorter_preview_of_a_copy_puts_the_rest_back_in_the_bag(tmp_path: Path) -> None:
    minolab.generate("bcts", height=8, samples=1000, dealer="bag", preview=2, out=tmp_path / "data")
    frame = pd.read_parquet(tmp_path / "data/train")
    frame.to_parquet(tmp_path / "copy")
    (batch,) = minolab.Dataset(tmp_path / "copy", height=8, preview=0).batches(batch_size=10_000)
    rows = np.arange(len(batch))
    assert batch.preview.shape[1] == 0 and batch.bag[rows, frame.next_1].all()
    assert (batch.bag[rows, batch.pieces] == batch.bag.all(axis=1)).all()


def test_a_run_that_left_out_some_columns_goes_on_without_them(cli: Cli, tmp_path: Path) -> None:
    minolab.generate("bcts", height=8, samples=4000, dealer="bag", out=tmp_path / "data")
    pd.read_parquet(tmp_path / "data/train").to_parquet(tmp_path / "copy")
    flags = ["--data", tmp_path / "copy", "--height", 8, "--arch", "mlp:4", "--out", tmp_path / "a"]
    cli("train", *flags, "--dealer", "uniform")
    cli("train", *flags)
    assert "dealer" not in cli("inspect", tmp_path / "a")["rules"]
    cli("train", *flags, "--force")
    assert cli("inspect", tmp_path / "a")["rules"]["dealer"] == "bag"

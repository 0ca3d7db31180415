import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pyarrow.parquet as pq
import pytest
from safetensors import safe_open
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import minolab

Cli = Callable[..., Any]


def to_text(columns: list[int]) -> str:
    return "/".join("".join(".#"[c >> row & 1] for c in columns) for row in range(6, -1, -1))


def to_columns(text: str) -> list[int]:
    rows = text.split("/")[::-1] if text else []
    return [sum((row[c] == "#") << i for i, row in enumerate(rows)) for c in range(10)]


@pytest.mark.parametrize(
    ("arch", "encoding", "head"),
    [
        ("mlp:24,16", "cells", "policy"),
        ("mlp:24", "steps", "policy"),
        ("mlp:24", "heights-holes", "policy"),
        ("mlp:24", "patterns", "afterstate"),
        ("mlp:24,8", "patterns", "risk"),
        ("mlp:24,8", "patterns-rows", "risk"),
        ("mlp:24,8", "patterns-shapes", "risk"),
        ("mlp:24,8", "patterns", "value"),
        ("cnn:4x2", "cells", "policy"),
        ("resnet:4x3", "cells", "policy"),
        ("cnn:2x1", "cells", "risk"),
        ("resmlp:24x3", "columns", "policy"),
        ("resmlp:9x2", "patterns", "risk"),
        ("columns:9x2", "columns", "policy"),
        ("columns:9x2", "columns", "afterstate"),
        ("rescnn:5x2", "columns", "policy"),
        ("rescnn:3x1", "columns", "risk"),
    ],
)
def test_onnxruntime_on_our_encoding_gives_minolabs_scores(
    cli: Cli, data: Path, tmp_path: Path, arch: str, encoding: str, head: str
) -> None:
    command = ["train", "--head", head, "--epochs", "1", "--batch-size", "128"]
    if head in ("risk", "value"):
        method = "sarsa" if head == "value" else "value-iteration"
        command = ["improve", "--method", method, "--backups", "256", "--reviews", "1"]
    flags = ["--arch", arch, "--input", encoding, "--device", "cpu", "--out", tmp_path]
    cli(*command, "--data", data, *flags)
    cli("export", tmp_path, "--onnx", tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")

    for row in pq.read_table(data / "test").to_pylist()[::20]:
        asked = ["--agent", tmp_path, "--board", "-", "--piece", "IOTSZJL"[row["piece"]]]
        found = cli("suggest", *asked, "--device", "cpu", board=to_text(row["board"]))
        safe = [placement for placement in found["placements"] if not placement["game_over"]]
        if head == "policy":
            inputs = minolab.encode([row["board"]], [row["piece"]], encoding, 7)
            logits = session.run(None, {"input": inputs})[0][0]
            scores = logits[[10 * each["rotation"] + each["column"] for each in safe]]
        else:
            inputs = minolab.encode([to_columns(each["after"]) for each in safe], None, encoding, 7)
            scores = session.run(None, {"input": inputs})[0][:, 0] * (-1 if head == "risk" else 1)
            scores += np.array([each["lines"] for each in safe]) * (head == "value")
        np.testing.assert_allclose(scores, [each["score"] for each in safe], rtol=0, atol=1e-4)


def test_safetensors_and_tensorboard_open_a_run(cli: Cli, data: Path, tmp_path: Path) -> None:
    cli("train", "--data", data, "--arch", "mlp:8", "--device", "cpu", "--out", tmp_path)
    with safe_open(tmp_path / "model.safetensors", "np") as file:
        assert json.loads(file.metadata()["minolab"])["arch"] == "mlp:8x1"
        assert file.get_tensor("output.weight").shape == (40, 8)

    records = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("validation_loss")
    assert [event.step for event in events] == [7, 14, 21, 28]
    assert [event.value for event in events] == pytest.approx(
        [record["validation_loss"] for record in records]
    )


def test_minolab_plays_a_model_made_in_numpy(cli: Cli, data: Path, tmp_path: Path) -> None:
    dataset = minolab.Dataset(data)
    batch = next(dataset.batches("test", "heights-holes"))
    inputs, safe, actions = batch.inputs, batch.safe, batch.actions
    generator = np.random.default_rng(0)
    first = generator.normal(size=(300, inputs.shape[1])).astype(np.float32)
    hidden = np.maximum(inputs @ first.T, 0)
    last = np.linalg.lstsq(hidden, np.eye(40, dtype=np.float32)[actions])[0].T
    tensors = {"hidden.0.weight": first, "hidden.0.bias": np.zeros(300, np.float32)}
    tensors |= {"output.weight": last, "output.bias": np.zeros(40, np.float32)}
    path = tmp_path / "mine.safetensors"
    minolab.save_model(path, tensors, "mlp:300", "heights-holes", height=dataset.height)
    saved = path.read_bytes()
    with pytest.raises(ValueError, match="hidden.0.weight is .* but mlp:200x1"):
        minolab.save_model(path, tensors, "mlp:200", "heights-holes", height=dataset.height)
    assert path.read_bytes() == saved

    exact = (np.where(safe, hidden @ last.T, -np.inf).argmax(axis=1) == actions).mean()
    result = cli("eval", path, "--data", data, "--games", "10")["results"][0]
    # minolab also counts ties with the teacher's choice.
    assert 0.8 < exact <= result["agreement"] < exact + 0.03

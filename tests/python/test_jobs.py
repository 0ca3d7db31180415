"""Keywords give the jobs that flags do, and a call's paths are fixed when it starts."""

import json
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import minolab

STAGES = {
    "tune": ([], dict(generations=2, population=6, games=3)),
    "generate": ([], dict(samples=2000, scores=True)),
    "train": (["data"], dict(input="steps", epochs=1, batch_size=64, lr=0.01)),
    "improve": ([], dict(backups=640, reviews=1, arch="mlp:4", explore=0.1)),
    "compare": (["data"], dict(samples_seen=64, seeds=1, games=2)),
    "evaluate": (["random"], dict(games=4)),
    "autopsy": (["random"], dict(deaths=16, moves=20000)),
}
SMALL = dict(arch="mlp:4", batch_size=32, quiet=True)


def job(path):
    path = Path(path)
    return json.loads((path / "identity.json" if path.is_dir() else path).read_text())["settings"]


@pytest.mark.parametrize("objective", ["lines", "points"])
@pytest.mark.parametrize("stage", STAGES)
def test_keywords_give_the_job_that_flags_do(stage, objective, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given, options = STAGES[stage]
    options = options | dict(height=5, objective=objective, hold=False, seed=3)
    minolab.generate(samples=500, height=5, objective=objective, out="data", quiet=True)
    flags = [f"--{key}={value}" for key, value in options.items()]
    first = ["--data"] * (given == ["data"]) + given
    cli(stage.replace("evaluate", "eval"), *first, *flags, "--out", "typed")
    for out, wrap in {"plain": lambda own: own, "array": np.array, "tensor": torch.tensor}.items():
        wrapped = {key: own if isinstance(own, str) else wrap(own) for key, own in options.items()}
        getattr(minolab, stage)(*given, **wrapped, out=out, quiet=True)
        assert job(out) == job("typed")


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("stage", ["tune", "train", "improve", "compare"])
def test_a_change_of_folder_does_not_redirect_a_call(stage, tmp_path, monkeypatch):
    calls = {
        "tune": dict(height=5, generations=3, population=6, steps=20, quiet=True),
        "train": dict(data="data", from_="parent", epochs=2, **SMALL),
        "improve": dict(data="data", backups=2000, reviews=2, **SMALL),
        "compare": dict(data="data", vary={"from_": [None, "parent"]}, seeds=1, games=2, **SMALL),
    }
    for seed, project in enumerate(["theirs", "ours"]):
        (tmp_path / project).mkdir()
        monkeypatch.chdir(tmp_path / project)
        minolab.generate(samples=500, height=5, seed=seed, out="data", quiet=True)
        minolab.train("data", epochs=1, out="parent", **SMALL)
        getattr(minolab, stage)(**calls[stage], seed=seed, out="out")
    shutil.move("out", "undisturbed")
    before = files(tmp_path / "theirs")

    result = getattr(minolab, stage)(
        **calls[stage], seed=1, out="out", on_metrics=lambda _: os.chdir(tmp_path / "theirs")
    )
    assert Path.cwd() == tmp_path / "theirs" and files(tmp_path / "theirs") == before
    assert result.path == tmp_path / "ours/out"

    def weights(path):
        found = [path] if path.is_file() else sorted(path.rglob("model.safetensors"))
        return [own.read_bytes() for own in found]

    assert weights(result.path) == weights(tmp_path / "ours/undisturbed") != []


def test_every_family_gets_the_size_and_the_command_keeps_those_that_it_lacks(cli, tmp_path):
    def build(width, layers):
        return nn.Sequential(nn.LazyLinear(width), nn.ReLU(), nn.Linear(width, 40))

    data = minolab.generate(samples=500, height=5, out=tmp_path / "data", quiet=True)
    out, wide = tmp_path / "sweep", minolab.torch.Family("wide", build, width=200)
    common = dict(hidden_layers=1, total_parameters="5k", samples_seen=64, seeds=1, games=5)
    first = ["compare", "--data", data.path, "--family", "mlp", "--out", out]
    first += [f"--{key}={value}" for key, value in common.items()]
    cli(*first)
    grown = minolab.compare(data, family=["resmlp", wide], **common, out=out, quiet=True)
    assert [row.family for row in grown.rows] == ["mlp", "resmlp", "wide"]
    assert all(4500 < row.parameters < 5500 for row in grown.rows)

    cells = files(out / "cells")
    for force in ([], ["--force"]):
        assert cli(*first, *force)["rows"] == grown.rows and files(out / "cells") == cells
    assert "wide runs on PyTorch" in (out / "report.html").read_text()

    # As release 0.2.0 left such a sweep.
    (out / "networks.json").unlink()
    assert len(cli(*first, "--force")["rows"]) == 1 and files(out / "cells") == cells
    assert "named wide are kept" in (out / "report.html").read_text()


def test_a_functions_default_reranker_follows_the_rules_that_are_played():
    def uniform(boards, pieces):
        return np.zeros((len(boards), 40))

    function = minolab.Agent.from_function(uniform)
    rules = dict(objective="points", dealer="bag", pieces=100, games=8, quiet=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        usual, named, for_lines = (
            minolab.evaluate(uniform, top_p=0.99, rerank=rerank, **rules).points_per_piece
            for rerank in (None, "scorer-bag", "tuned")
        )
        assert minolab.evaluate(function.hybrid(), **rules).points_per_piece == usual
    assert usual == named > 2 * for_lines
    assert sum("its reranker, tuned, was not" in str(own.message) for own in caught) == 1

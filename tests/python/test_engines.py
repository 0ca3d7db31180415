"""Every engine learns with every head and objective."""

import json
import os

import pytest
from safetensors import safe_open
from torch import nn

import minolab


def dense(width, layers, outputs):
    return nn.Sequential(nn.LazyLinear(width), nn.ReLU(), nn.Linear(width, outputs))


ENGINES = {
    "kernels": dict(device="cpu", engine="kernels"),
    "burn": dict(device="cpu", engine="burn"),
    "ndarray": dict(device="ndarray"),
    "gpu kernels": dict(device="wgpu", engine="kernels"),
    "gpu burn": dict(device="wgpu", engine="burn"),
    "pytorch": dict(device="cpu"),
}
# Each head under each objective that has it, with the stage and the options that train it.
HEADS = {
    ("policy", "lines"): ("train", dict(head="policy")),
    ("policy", "points"): ("train", dict(head="policy")),
    ("afterstate", "lines"): ("train", dict(head="afterstate")),
    ("afterstate", "points"): ("train", dict(head="afterstate")),
    ("risk", "lines"): ("improve", dict(ceiling=0.3)),
    ("value", "lines"): ("improve", dict(method="q-learning")),
    ("points", "points"): ("improve", {}),
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    def generate(objective):
        out = tmp_path_factory.mktemp(objective)
        return minolab.generate(samples=2000, height=5, objective=objective, out=out, quiet=True)

    return {objective: generate(objective) for objective in ("lines", "points")}


@pytest.mark.filterwarnings("ignore:training ended worse")
@pytest.mark.parametrize(("head", "objective"), HEADS)
@pytest.mark.parametrize("engine", ENGINES)
def test_the_loss_falls(engine, head, objective, datasets, tmp_path):
    stage, options = HEADS[head, objective]
    arch = minolab.torch.Family("dense", dense, width=16) if engine == "pytorch" else "mlp:16"
    options = options | ENGINES[engine] | dict(arch=arch, input="heights-holes", batch_size=64)
    if stage == "train":
        options |= dict(data=datasets[objective], epochs=4, lr=0.02)
    else:
        # Self-play makes its own targets, which start near an untrained network's outputs. So this
        # run starts from one that a huge step has thrown off, and hardly looks past the next move.
        options |= dict(height=5, objective=objective, gamma=0.01, boards=64)
        thrown = options | dict(device="cpu", engine="auto", backups=64, lr=0.5, averaging=1)
        parent = minolab.improve(**thrown, reviews=1, out=tmp_path / "parent", quiet=True)
        options |= dict(from_=parent, backups=6400, reviews=10, lr=0.03)
    try:
        run = getattr(minolab, stage)(**options, out=tmp_path / "run", quiet=True)
    except (RuntimeError, ValueError) as error:
        is_lacking = any(words in str(error) for words in ("this build has no", "no adapter"))
        if is_lacking and not os.environ.get("MINOLAB_REQUIRE_WGPU"):
            pytest.skip(str(error))
        raise
    with safe_open(run.path / "model.safetensors", "np") as model:
        assert json.loads(model.metadata()["minolab"])["head"] == head
    first, *_, last = [own["train_loss"] for own in run.metrics if own["step"]]
    assert 0 < last < 0.9 * first

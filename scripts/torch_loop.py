"""Samples a second of a PyTorch module in minolab's loop, and in a bare loop on ready-made batches.

python scripts/torch_loop.py datasets/tuned

Both take the same loss and optimiser, and clip the gradient. The last columns are for a family that
brings neither, and is trained by `optimizer="adamw"` or by the default.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

import minolab
from minolab.torch import Family, by_column, join_columns

BATCH, RATE, WARM_UP = 1024, 0.001, 3


class Gru(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.embed = nn.LazyLinear(width)
        self.gru = nn.GRU(width, width, layers, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * width, 4)

    def forward(self, inputs: Tensor) -> Tensor:
        return join_columns(self.output(self.gru(self.embed(by_column(inputs)))[0]))


def mlp(width: int, layers: int) -> nn.Module:
    hidden = [own for _ in range(layers) for own in (nn.LazyLinear(width), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(width, 40))


def loss(logits: Tensor, batch: Any) -> Tensor:
    return nn.functional.cross_entropy(logits.masked_fill(~batch.safe, -1e30), batch.targets)


def adamw(module: nn.Module, lr: float) -> torch.optim.Optimizer:
    return torch.optim.AdamW(module.parameters(), lr)


def bare(data: minolab.Dataset, family: Family, steps: int) -> float:
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    names, rows = ("inputs", "safe", "targets"), data.batches("train", str(family.input), BATCH, 0)
    batches = [
        SimpleNamespace(**{name: torch.from_numpy(getattr(own, name)).to(device) for name in names})
        for own in itertools.islice(rows, min(steps, 200))
    ]
    module = family.build(family.width, family.layers).to(device)
    module(batches[0].inputs)
    optimizer, start = adamw(module, RATE), 0.0
    for step, batch in zip(range(steps), itertools.cycle(batches)):
        if step == WARM_UP:
            start = time.perf_counter()
        last = loss(module(batch.inputs), batch)
        optimizer.zero_grad()
        torch.autograd.backward(last)
        nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        optimizer.step()
    last.item()
    return (steps - WARM_UP) * BATCH / (time.perf_counter() - start)


def hosted(data: minolab.Dataset, family: Family, steps: int, **flags: Any) -> float:
    with tempfile.TemporaryDirectory() as out:
        flags |= dict(samples_seen=steps * BATCH, batch_size=BATCH, lr=RATE, schedule="constant")
        run = minolab.train(data, arch=family, out=out, quiet=True, **flags)
    return float(run.summary["samples_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    data = minolab.Dataset(arguments.data)
    print("| Module | Bare step | Bare loop | Own recipe | Flags: AdamW | Flags: default |")
    for name, build, input, width, layers, steps in [
        ("plain", mlp, "heights-holes", 256, 2, 600),
        ("plain", mlp, "heights-holes", 1024, 4, 50),
        ("gru", Gru, "columns", 32, 2, 100),
    ]:
        size: tuple[Any, ...] = (build, input, width, layers)
        own, usual = Family(name, *size, optimizer=adamw, loss=loss), Family(name, *size)
        rounds = [
            (
                bare(data, own, steps),
                hosted(data, own, steps),
                hosted(data, usual, steps, optimizer="adamw"),
                hosted(data, usual, steps),
            )
            for _ in range(arguments.repeats)
        ]
        theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
        ratios = "".join(f" {speed / theirs:.2f}× |" for speed in ours)
        step = f"{1000 * BATCH / theirs:.1f} ms"
        print(f"| {name}:{width}x{layers} | {step} | {theirs:,.0f} |{ratios}", flush=True)


if __name__ == "__main__":
    main()

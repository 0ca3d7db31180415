"""Samples a second of a PyTorch module in minolab's loop, and in a bare loop on ready-made batches.

python scripts/torch_loop.py datasets/tuned

Both use AdamW, clip the gradient and take a masked cross-entropy. The bare loop is timed with
PyTorch's default optimiser and with its fused one, which minolab uses.
"""

import argparse
import itertools
import statistics
import tempfile
import time

import torch
from torch import Tensor, nn

import minolab
from minolab.torch import Family, by_column, join_columns

BATCH, WARM_UP = 1024, 3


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


def bare(data: minolab.Dataset, family: Family, steps: int, fused: bool | None) -> float:
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    rows = data.batches("train", family.input or "", BATCH, seed=0)
    batches = [
        [torch.from_numpy(own).to(device) for own in (batch.inputs, ~batch.safe, batch.targets)]
        for batch in itertools.islice(rows, min(steps, 200))
    ]
    module = family.build(family.width, family.layers).to(device)
    module(batches[0][0])
    optimizer, start = torch.optim.AdamW(module.parameters(), fused=fused), 0.0
    for step, (inputs, unsafe, targets) in zip(range(steps), itertools.cycle(batches)):
        if step == WARM_UP:
            start = time.perf_counter()
        loss = nn.functional.cross_entropy(module(inputs).masked_fill(unsafe, -1e30), targets)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        optimizer.step()
    loss.item()
    return (steps - WARM_UP) * BATCH / (time.perf_counter() - start)


def hosted(data: minolab.Dataset, family: Family, steps: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        run = minolab.train(data, arch=family, samples_seen=steps * BATCH, out=out, quiet=True)
    return float(run.summary["samples_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    data = minolab.Dataset(arguments.data)
    print("| Module | minolab | Bare | Ratio | Bare, fused | Ratio |")
    for family, steps in [
        (Family("plain", mlp, "heights-holes", width=256), 600),
        (Family("plain_wide", mlp, "heights-holes", width=1024, layers=4), 50),
        (Family("gru", Gru, "columns", width=32), 100),
    ]:
        rounds = [
            (hosted(data, family, steps), *(bare(data, family, steps, own) for own in (None, True)))
            for _ in range(arguments.repeats)
        ]
        ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
        cells = "".join(f" {speed:,.0f} | {ours / speed:.2f} |" for speed in theirs)
        print(f"| {family.name}:{family.width}x{family.layers} | {ours:,.0f} |{cells}", flush=True)


if __name__ == "__main__":
    main()

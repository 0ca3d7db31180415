"""Trains a transformer over the board's columns on a minolab dataset, and measures it.

minolab generate --height 10 --samples 1M --out datasets/tuned
python column_transformer.py datasets/tuned
"""

import argparse
import itertools

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

import minolab


class ColumnTransformer(nn.Module):
    """Each column is a token, and gives a logit for each rotation whose leftmost cell is there."""

    def __init__(self, height: int, width: int = 48, layers: int = 2) -> None:
        super().__init__()
        self.height = height
        # A token sees its own cells and those of the next three columns, which a piece may span.
        self.cells = nn.Linear(4 * height, width)
        self.piece = nn.Linear(7, width)
        self.place = nn.Parameter(torch.randn(10, width) * 0.1)
        layer = nn.TransformerEncoderLayer(
            width, 4, 2 * width, dropout=0.0, batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
        self.logits = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        cells, piece = inputs[:, :-7].view(-1, self.height, 10), inputs[:, -7:]
        spans = nn.functional.pad(cells, (0, 3), value=1.0).unfold(2, 4, 1)
        tokens = self.cells(spans.permute(0, 2, 1, 3).flatten(2))
        tokens = tokens + self.piece(piece)[:, None] + self.place
        logits: torch.Tensor = self.logits(self.layers(tokens))
        return logits.transpose(1, 2).flatten(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--games", type=int, default=500)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    dataset, device = minolab.Dataset(arguments.data), arguments.device
    model = ColumnTransformer(dataset.height).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=arguments.steps)
    epochs = (dataset.batches("train", "cells", 256, seed=epoch) for epoch in itertools.count())
    for batch in itertools.islice(itertools.chain.from_iterable(epochs), arguments.steps):
        inputs, safe, targets = (
            torch.from_numpy(array).to(device)
            for array in (batch.inputs, batch.safe, batch.targets)
        )
        loss = nn.functional.cross_entropy(model(inputs).masked_fill(~safe, -1e9), targets)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()

    def policy(boards: NDArray[np.uint32], pieces: NDArray[np.uint8]) -> torch.Tensor:
        inputs = minolab.encode(boards, pieces, "cells", height=dataset.height)
        logits: torch.Tensor = model(torch.from_numpy(inputs).to(device))
        return logits

    model.eval()
    with torch.no_grad():
        result = minolab.evaluate(
            policy, dataset.height, overflow=dataset.overflow, games=arguments.games
        )
    print(result)


if __name__ == "__main__":
    main()

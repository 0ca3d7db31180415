"""Trains an MLP in PyTorch on a minolab dataset, and saves it so that minolab can play it.

python scripts/torch_example.py datasets/tuned mine.safetensors
minolab eval mine.safetensors
"""

import argparse
from pathlib import Path

import torch
from torch import nn

import minolab

ENCODING = "heights-holes"


class Mlp(nn.Module):
    """The attribute names give the tensor names that minolab expects."""

    def __init__(self, inputs: int, widths: list[int]) -> None:
        super().__init__()
        sizes = zip([inputs, *widths], widths, strict=False)
        self.hidden = nn.ModuleList(nn.Linear(before, after) for before, after in sizes)
        self.output = nn.Linear(widths[-1], 40)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        for layer in self.hidden:
            values = layer(values).relu()
        logits: torch.Tensor = self.output(values)
        return logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} already exists")

    torch.manual_seed(0)
    data = minolab.Dataset(args.data)
    model = Mlp(next(data.batches("train", ENCODING)).inputs.shape[1], [256, 256])
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for epoch in range(args.epochs):
        for batch in data.batches("train", ENCODING, seed=epoch):
            inputs, safe, actions = map(torch.from_numpy, (batch.inputs, batch.safe, batch.actions))
            loss = nn.functional.cross_entropy(model(inputs).masked_fill(~safe, -1e9), actions)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        print(f"epoch {epoch + 1}: last loss {loss.item():.3f}")

    minolab.save_model(
        args.out,
        model.state_dict(),
        "mlp:256x2",
        ENCODING,
        height=data.height,
        overflow=data.overflow,
    )


if __name__ == "__main__":
    main()

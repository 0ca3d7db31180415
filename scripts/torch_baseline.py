"""PyTorch's training speed on the CPU, for the networks and batches that `minolab bench` times.

Inputs are already encoded and in memory, so this times the gradient steps alone.
"""

import time

import torch
from torch import nn

WARM_UP = 3
SECONDS = 6


def samples_per_second(model: nn.Module, shape: tuple[int, ...]) -> float:
    inputs = (torch.rand(shape) < 0.1).float()
    targets = torch.rand(shape[0], 40).softmax(dim=1)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), targets).backward()
        optimizer.step()

    for _ in range(WARM_UP):
        step()
    start, steps = time.perf_counter(), 0
    while time.perf_counter() - start < SECONDS:
        step()
        steps += 1
    return steps * shape[0] / (time.perf_counter() - start)


def main() -> None:
    torch.manual_seed(0)
    mlp = nn.Sequential(
        *(nn.Linear(338, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 40))
    )
    cnn = nn.Sequential(
        *(nn.Conv2d(8, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 32, 3, padding=1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 200, 128), nn.ReLU(), nn.Linear(128, 40)),
    )
    print(f"PyTorch {torch.__version__} on {torch.get_num_threads()} threads")
    print(f"mlp:256x2: {samples_per_second(mlp, (1024, 338)):,.0f} samples a second")
    print(f"cnn:32x2: {samples_per_second(cnn, (256, 8, 20, 10)):,.0f} samples a second")


if __name__ == "__main__":
    main()

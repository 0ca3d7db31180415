"""Trains sb3-contrib's MaskablePPO on minolab's environment, and measures it.

pip install sb3-contrib
python masked_ppo.py
"""

import argparse

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

import minolab


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--height", type=int, default=10)
    parser.add_argument("--steps", type=int, default=400_000)
    parser.add_argument("--games", type=int, default=2000)
    arguments = parser.parse_args()
    height = arguments.height

    envs = make_vec_env(lambda: gymnasium.make("minolab/Blocks-v0", height=height), 32, seed=0)
    model = MaskablePPO(
        "MlpPolicy", envs, 2e-3, n_steps=64, batch_size=512, n_epochs=4, gamma=0.95, seed=0
    )
    model.learn(arguments.steps)

    def policy(boards: NDArray[np.uint32], pieces: NDArray[np.uint8]) -> torch.Tensor:
        inputs = torch.from_numpy(minolab.encode(boards, pieces, "heights-holes", height=height))
        features = model.policy.mlp_extractor.forward_actor(inputs.to(model.device))
        logits: torch.Tensor = model.policy.action_net(features)
        return logits

    with torch.no_grad():
        print(minolab.evaluate(policy, height, games=arguments.games))


if __name__ == "__main__":
    main()

"""Start this script in several terminals: the copies join one board and explore as a team."""

import os
import sys

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from dne_toolkit import Board, VecDivideAndExplore

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
torch.set_num_threads(1)  # leave cores for the other scripts

board = Board(os.environ.get("BOARD", "mountain-car"), agents=3)
env = VecDivideAndExplore(make_vec_env("MountainCar-v0", 16), backend="count", board=board)
PPO("MlpPolicy", env, n_steps=64, batch_size=256).learn(steps)
print(f"slot {env.engine.seat.slot} heard from {env.metrics['bonus/peers']} peers")
env.close()

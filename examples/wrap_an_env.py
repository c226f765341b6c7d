"""An exploration bonus in your own SB3 script, saved with the model."""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

from dne_toolkit import VecDivideAndExplore

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 300_000

bonus = VecDivideAndExplore(make_vec_env("MountainCar-v0", 16), backend="rnd")
env = VecNormalize(bonus)
model = PPO("MlpPolicy", env, n_steps=64, batch_size=256, learning_rate=1e-3, seed=0).learn(steps)
print(bonus.metrics)

model.save("mountain-car/model")
env.save("mountain-car/normaliser.pkl")
bonus.save("mountain-car/bonus.safetensors")

bonus.frozen, env.training = True, False
print("mean return:", evaluate_policy(model, env, 16)[0])

"""Every backend and learner on a GPU. Without one, these are skipped."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from toys import BUILT_IN, SMALL, Corridor, Noise, Strict

from dne_toolkit import DivideAndExplore, evaluate, load, resume, train
from dne_toolkit.testing import SPACES

pytestmark = pytest.mark.skipif(not torch.cuda.device_count(), reason="needs a GPU")

ENSEMBLE = {"members": 3, "width": 16, "batch_size": 16, "learning_starts": 20}
GRID = {"id": "MiniGrid-DoorKey-5x5-v0", "wrappers": "minigrid.wrappers:FullyObsWrapper"}


@pytest.mark.parametrize("kind", ["vector", "multi-discrete", "nested"])
@pytest.mark.parametrize("backend", BUILT_IN)
def test_a_backend_pays_on_the_gpu_what_it_pays_on_the_cpu(backend, kind, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)

    def rewards(device):
        env = DivideAndExplore(Noise(*SPACES[kind]), backend, device=device, seed=0, update_every=14)
        env.action_space.seed(0)
        paid = []
        for episode in range(6):
            env.reset(seed=episode)
            paid += [env.step(env.action_space.sample())[4]["intrinsic_reward"] for _ in range(7)]
        return np.array(paid)

    expected = rewards("cpu")
    assert expected.any() and rewards("cuda") == pytest.approx(expected, abs=0.02 * np.abs(expected).max())


def test_stock_ppo_learns_on_a_wrapper_with_an_encoder_on_the_gpu():
    env = DivideAndExplore(gym.make("CartPole-v1"), "rnd", features=torch.nn.Linear(4, 2).cuda(), device="cuda")
    assert PPO("MlpPolicy", env, n_steps=64, device="cuda").learn(64)._n_updates == 10


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("MiniGrid-Empty-5x5-v0", {"learner": SMALL}),
        ("MiniGrid-Empty-5x5-v0", {"learner": {"n_steps": 64}, "preset": "paper"}),
        ("Pendulum-v1", {"learner": SMALL, "backend": "icm", "episodic": "e3b"}),
        (lambda: Noise(*SPACES["channels-last"]), {"learner": SMALL, "backend": "rnd"}),
        (Corridor, {"learner": SMALL | {"name": "recurrent-ppo"}}),
        (Strict, {"learner": SMALL | {"name": "maskable-ppo"}}),
        *((GRID, {"learner": SMALL | {"name": name}}) for name in ("agac", "rapid", "amigo")),
        ("Pendulum-v1", {"learner": ENSEMBLE | {"name": "sunrise-sac"}, "backend": "rnd"}),
        ("MiniGrid-Empty-5x5-v0", {"learner": ENSEMBLE | {"name": "sunrise-rainbow"}, "backend": "icm"}),
    ],
)
def test_a_team_trains_on_the_gpu_and_goes_on_without_it(env, options):
    given = {} if isinstance(env, str | dict) else {"env": env}
    result = train(env, device="cuda", agents=2, steps=1024, out="run", eval={"episodes": 2}, **options)
    assert result.total_steps >= 1024 and len(evaluate("run", 2, **given).returns) == 2
    on_gpu, on_cpu = (load("run", device=device).model.policy for device in ("cuda", "cpu"))
    assert on_gpu.device.type == "cuda"
    torch.testing.assert_close(on_gpu.state_dict(), on_cpu.state_dict(), check_device=False)
    assert resume("run", steps=1536, device="cpu", **given).total_steps >= 1536
    assert resume("run", steps=2048, device="cuda", **given).total_steps >= 2048

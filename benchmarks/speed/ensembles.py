"""An update of SunriseSAC's five members against five updates of SB3's SAC."""

import time

from stable_baselines3 import SAC

from dne_toolkit import SunriseSAC


def ensemble_update(task, beta, float32):
    """Milliseconds, as the best of several turns, with both sides at 2 x 256 units and batches of 256."""
    models = {
        "ours": (SunriseSAC("MlpPolicy", task, learning_starts=500, float32=float32, beta=beta).learn(500), 1),
        "sb3": (SAC("MlpPolicy", task, learning_starts=500).learn(500), 5),
    }
    times = {name: [] for name in models}
    for _ in range(5):
        for name, (model, updates) in models.items():
            began = time.process_time()
            model.train(10 * updates, 256)
            times[name].append((time.process_time() - began) * 100)
    return {name: min(turns) for name, turns in times.items()}

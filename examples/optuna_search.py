"""Search for the settings that solve a task in the fewest steps. Needs: pip install optuna

python optuna_search.py [TRIALS]
"""

import sys

import optuna

from dne_toolkit import train


def steps_to_solve(trial):
    result = train(
        "MiniGrid-DoorKey-6x6-v0",
        steps="200k",
        target_return=0.9,
        seed=trial.number,
        reward={"alpha": trial.suggest_float("alpha", 1e-3, 1e-1, log=True)},
        learner={"learning_rate": trial.suggest_float("learning_rate", 5e-4, 5e-3, log=True)},
    )
    trial.set_user_attr("run", str(result.directory))
    return result.best_steps if result.solved else 2 * result.total_steps


study = optuna.create_study(direction="minimize")
study.optimize(steps_to_solve, n_trials=int(sys.argv[1]) if len(sys.argv) > 1 else 20)
print("best settings:", study.best_params, "in", study.best_trial.user_attrs["run"])

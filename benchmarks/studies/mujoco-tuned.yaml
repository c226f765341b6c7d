# Settings outside the paper's, to set beside mujoco.yaml.
settings: {steps: 200k}
tasks:
  Walker2d: {env: Walker2d-v5}
  HalfCheetah: {env: HalfCheetah-v5}
methods:
  SUNRISE, tuned: {learner: {name: sunrise-sac, members: 3, beta: 1, n_steps: 3, learning_rate: 0.001}}
  SB3 SAC, tuned:
    learner:
      name: "benchmarks/studies/stock.py:Sac"
      sb3: {n_steps: 3, learning_rate: 0.001, learning_starts: 1000, policy_kwargs: {optimizer_kwargs: {fused: true}}}
seeds: [0, 1]
episodes: 10

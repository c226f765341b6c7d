# Run it from the repository's root.
settings: {steps: 200k}
tasks:
  Walker2d: {env: Walker2d-v5}
  HalfCheetah: {env: HalfCheetah-v5}
methods:
  SUNRISE: {learner: sunrise-sac}
  SB3 SAC:
    learner:
      name: "benchmarks/studies/stock.py:Sac"
      sb3: {learning_starts: 1000, policy_kwargs: {optimizer_kwargs: {fused: true}}}
seeds: [0, 1]
episodes: 10

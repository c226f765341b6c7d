# Run it from the repository's root. Two atoms make each member a plain regression, which never grows certain of a
# state that it has not seen; with many, all members soon agree on the atom at 0.
settings: {env: "benchmarks.studies.deep_sea:DeepSea-v0", steps: 160k, target_return: 0.9, eval.episodes: 2, team.lockstep: true}
tasks:
  DeepSea 20: {}
methods:
  SUNRISE:
    learner: &sunrise
      {name: sunrise-rainbow, envs: 16, gradient_steps: 1, batch_size: 128, width: 32, learning_rate: 0.002, n_steps: 1,
       learning_starts: 200, target_update_interval: 10, atoms: 2, support: 4, ucb: 10, prior: 1, float32: true}
  no weighted backup: {learner: {<<: *sunrise, temperature: 0}}
  no UCB: {learner: {<<: *sunrise, ucb: 0}}
  no masks: {learner: {<<: *sunrise, beta: 1}}
  no prior: {learner: {<<: *sunrise, prior: 0}}
  SB3 DQN:
    learner:
      name: "benchmarks/studies/stock.py:Dqn"
      envs: 16
      sb3: {train_freq: 1, batch_size: 128, learning_rate: 0.002, target_update_interval: 160, exploration_fraction: 0.5}
seeds: [0, 1, 2, 3, 4]
episodes: 1

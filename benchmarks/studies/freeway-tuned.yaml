# The protocol of atari.yaml, with settings outside the paper's.
settings:
  steps: 100k
  env: {repeat: 1, wrappers: [AtariPreprocessing]}
  team.checkpoint_seconds: 600
tasks:
  Freeway: {env.id: FreewayNoFrameskip-v4}
methods:
  SUNRISE, tuned:
    learner: {name: sunrise-rainbow, members: 3, beta: 1, learning_rate: 0.0002, target_update_interval: 1000}
seeds: [0]
episodes: 10

# The return after few steps, with small networks.
settings: {steps: 4k, learner: {name: sunrise-sac, width: 64, batch_size: 128, learning_rate: 0.001, learning_starts: 500}}
tasks:
  Pendulum: {env: Pendulum-v1}
methods:
  SUNRISE: {}
  no weighted backup: {learner.temperature: 0}
  no UCB: {learner.ucb: 0}
  no masks: {learner.beta: 1}
  SAC: {learner: {members: 1, temperature: 0, ucb: 0, beta: 1}}
seeds: [0, 1, 2, 3, 4]
episodes: 32

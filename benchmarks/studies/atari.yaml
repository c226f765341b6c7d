# Atari 100k: no sticky actions, up to 30 no-ops, each action held for 4 frames, and no FIRE on reset.
settings:
  steps: 100k
  env: {repeat: 1, wrappers: [AtariPreprocessing]}
  team.checkpoint_seconds: 600
tasks:
  Freeway: {env.id: FreewayNoFrameskip-v4}
  Frostbite: {env.id: FrostbiteNoFrameskip-v4}
methods:
  SUNRISE: {learner: sunrise-rainbow}
  Rainbow: {learner: {name: sunrise-rainbow, members: 1, temperature: 0, ucb: 0, beta: 1}}
seeds: [0]
episodes: 10

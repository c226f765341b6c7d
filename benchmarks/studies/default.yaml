# The default team's row beside methods.yaml.
settings: {steps: 3M, eval.episodes: 32}
tasks:
  KeyCorridorS4R3: {env: MiniGrid-KeyCorridorS4R3-v0, target_return: 0.85}
  MultiRoom-N7-S8: {env: MiniGrid-MultiRoom-N7-S8-v0, target_return: 0.5}
methods:
  the default team: {}
episodes: 50
cores: 2

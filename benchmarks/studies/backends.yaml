# Each backend alone, with the default learner.
settings: {agents: 1, steps: 1M}
tasks:
  KeyCorridorS3R3: {env: MiniGrid-KeyCorridorS3R3-v0, target_return: 0.85}
  ObstructedMaze-2Dlhb-v1: {env: MiniGrid-ObstructedMaze-2Dlhb-v1, target_return: 0.9}
methods:
  count: {backend: count}
  noveld: {backend: noveld}
  ride: {backend: ride}
  e3b: {backend: e3b}
  deir: {backend: deir}
  etd: {backend: etd}
  parts: {backend: parts}
seeds: [0]
episodes: 100

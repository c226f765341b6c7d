# `dne run --backend NAME` on the default task.
settings: {steps: 3M}
tasks:
  KeyCorridorS3R3: {env: MiniGrid-KeyCorridorS3R3-v0, target_return: 0.85}
methods:
  default: {}
  count: {backend: count}
  icm: {backend: icm}
  rnd: {backend: rnd}
  none: {backend: none}

# Counts alone against no bonus.
settings: {steps: 3M}
tasks:
  DoorKey-8x8: {env: MiniGrid-DoorKey-8x8-v0, target_return: 0.9}
  KeyCorridorS4R3: {env: MiniGrid-KeyCorridorS4R3-v0, target_return: 0.85}
methods:
  count: {backend: count}
  none: {backend: none}

# Vector observations, with sparse rewards.
settings: {steps: 1M}
tasks:
  MountainCar: {env: MountainCar-v0, target_return: -120}
  PointMaze-UMaze: {env: PointMaze_UMaze-v3, target_return: 200}
methods:
  default: {}
  none: {backend: none}

# Vector observations, with sparse and with dense rewards.
settings: {steps: 1M}
tasks:
  MountainCar: {env: MountainCar-v0, target_return: -120}
  PointMaze-UMaze: {env: PointMaze_UMaze-v3, target_return: 200}
  CartPole: {env: CartPole-v1, target_return: 475}
  Pendulum: {env: Pendulum-v1, target_return: -200}
methods:
  default: {}
  none: {backend: none}

# Dense rewards, where a bonus can only cost.
settings: {steps: 1M}
tasks:
  CartPole: {env: CartPole-v1, target_return: 475}
  Pendulum: {env: Pendulum-v1, target_return: -200}
methods:
  default: {}
  none: {backend: none}

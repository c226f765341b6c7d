# The largest ObstructedMaze, which the paper does not try.
tasks:
  ObstructedMaze-Full-v1: {env: MiniGrid-ObstructedMaze-Full-v1, target_return: 0.90, steps: 20M}
seeds: [0]

# Tasks that played no part in choosing the defaults. Each target is a good score for its task.
settings: {steps: 1M}
tasks:
  LavaCrossingS9N2: {env: MiniGrid-LavaCrossingS9N2-v0, target_return: 0.85}
  BlockedUnlockPickup: {env: MiniGrid-BlockedUnlockPickup-v0, target_return: 0.9}
  DoorKey-16x16: {env: MiniGrid-DoorKey-16x16-v0, target_return: 0.9}
  LockedRoom: {env: MiniGrid-LockedRoom-v0, target_return: 0.5}
  RedBlueDoors-8x8: {env: MiniGrid-RedBlueDoors-8x8-v0, target_return: 0.9}
  MountainCarContinuous: {env: MountainCarContinuous-v0, target_return: 90}
  Acrobot: {env: Acrobot-v1, target_return: -100}
  InvertedDoublePendulum: {env: InvertedDoublePendulum-v5, target_return: 9100, steps: 500k, eval.episodes: 32}
  PointMaze-Medium: {env: PointMaze_Medium-v3, target_return: 300, steps: 500k, eval.episodes: 32}
  Taxi: {env: Taxi-v4, target_return: 5}
seeds: [0]
episodes: 100

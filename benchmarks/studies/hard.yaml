# The paper's MiniGrid tasks, each within a fraction of the paper's 50M steps.
tasks:
  KeyCorridorS4R3: {env: MiniGrid-KeyCorridorS4R3-v0, target_return: 0.91, steps: 1M}
  KeyCorridorS5R3: {env: MiniGrid-KeyCorridorS5R3-v0, target_return: 0.90, steps: 3M}
  KeyCorridorS6R3: {env: MiniGrid-KeyCorridorS6R3-v0, target_return: 0.90, steps: 5M}
  MultiRoom-N10-S10: {env: MiniGrid-MultiRoom-N10-S10-v0, target_return: 0.60, steps: 5M}
  MultiRoom-N12-S10: {env: MiniGrid-MultiRoom-N12-S10-v0, target_return: 0.60, steps: 5M}
  ObstructedMaze-2Dlhb-v1: {env: MiniGrid-ObstructedMaze-2Dlhb-v1, target_return: 0.90, steps: 5M}
  ObstructedMaze-1Q-v1: {env: MiniGrid-ObstructedMaze-1Q-v1, target_return: 0.90, steps: 10M}
  ObstructedMaze-2Q-v1: {env: MiniGrid-ObstructedMaze-2Q-v1, target_return: 0.90, steps: 10M}

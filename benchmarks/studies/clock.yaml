# The default team against one agent that has both cores.
tasks:
  KeyCorridorS6R3, fixed: {env: {id: MiniGrid-KeyCorridorS6R3-v0, fixed_seed: 0}, target_return: 0.9, eval.episodes: 16}
  MultiRoom-N12-S10, fixed:
    {env: {id: MiniGrid-MultiRoom-N12-S10-v0, fixed_seed: 0}, target_return: 0.55, eval.episodes: 16}
  KeyCorridorS4R3: {env: MiniGrid-KeyCorridorS4R3-v0, target_return: 0.9}
  ObstructedMaze-2Dlh: {env: MiniGrid-ObstructedMaze-2Dlh-v0, target_return: 0.9}
methods:
  default team: {}
  1 agent: {agents: 1}
seeds: [0, 1, 2, 3, 4]
episodes: 16
cores: 2

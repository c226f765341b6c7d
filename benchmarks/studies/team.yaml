# A team against as many independent agents. Their run ends when the best of them reaches the target.
settings: {agents: 3, steps: 6M, eval.episodes: 32}
tasks:
  KeyCorridorS6R3, one layout: {env: MiniGrid-KeyCorridorS6R3-v0, env.fixed_seed: 0, target_return: 0.9}
  MultiRoom-N12-S10, one layout: {env: MiniGrid-MultiRoom-N12-S10-v0, env.fixed_seed: 0, target_return: 0.6}
  KeyCorridorS4R3: {env: MiniGrid-KeyCorridorS4R3-v0, target_return: 0.9}
  ObstructedMaze-2Dlh: {env: MiniGrid-ObstructedMaze-2Dlh-v0, target_return: 0.9}
methods:
  team: {}
  independent: {team.independent: true}
seeds: [0, 1, 2, 3, 4]
episodes: 32

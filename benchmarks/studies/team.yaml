# Three agents as a team and apart. Each run has one core, so compare steps and not seconds.
settings: {agents: 3, steps: 6M, eval.episodes: 64, track_states: true}
tasks:
  KeyCorridorS6R3, fixed: {env: {id: MiniGrid-KeyCorridorS6R3-v0, fixed_seed: 0}, target_return: 0.9, eval.episodes: 16}
  MultiRoom-N12-S10, fixed:
    {env: {id: MiniGrid-MultiRoom-N12-S10-v0, fixed_seed: 0}, target_return: 0.55, eval.episodes: 16}
  KeyCorridorS4R3: {env: MiniGrid-KeyCorridorS4R3-v0, target_return: 0.85}
  ObstructedMaze-2Dlh: {env: MiniGrid-ObstructedMaze-2Dlh-v0, target_return: 0.85}
methods:
  team of 3: {}
  3 independent: {team.independent: true}
seeds: [0, 1, 2, 3, 4]
episodes: 16
cores: 1

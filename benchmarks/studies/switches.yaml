# What each kind of sharing adds. team.yaml has the rows with both and with neither.
settings: {agents: 3, steps: 6M, target_return: 0.85, eval.episodes: 64, track_states: true}
tasks:
  KeyCorridorS4R3: {env: MiniGrid-KeyCorridorS4R3-v0}
  ObstructedMaze-2Dlh: {env: MiniGrid-ObstructedMaze-2Dlh-v0}
methods:
  team of 3, wins not shared: {team.share_wins: false}
  team of 3, updates not merged: {team.merge: false}
episodes: 16
cores: 1

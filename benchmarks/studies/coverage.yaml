# Cells reached with no reward, at equal steps. Run it from the repository's root, where maze.py is importable.
settings: {preset: coverage, agents: 3, steps: 300k, eval.max_steps: 1}
tasks:
  Maze of 4,096 cells: {env: "benchmarks.studies.maze:Maze-v0"}
methods:
  team: {}
  independent: {team.independent: true}
seeds: [0, 1, 2, 3, 4]
episodes: 1

# Cells reached with no reward, at equal steps. Run it from the repository's root, where maze.py is importable.
settings: {preset: coverage, agents: 3, steps: 600k, eval.max_steps: 1}
tasks:
  Maze of 16,384 cells: {env: {id: "benchmarks.studies.maze:Maze-v0", kwargs: {side: 128}}}
methods:
  team: {}
  team, weighted mix: {reward.mix: weighted}
  independent: {team.independent: true}
seeds: [0, 1, 2, 3, 4]
episodes: 1
cores: 1

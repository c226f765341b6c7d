# AGAC and RAPID on tasks from their papers, with at most three times the steps that those report.
settings: {agents: 1, target_return: 0.55, eval.episodes: 16}
tasks:
  MultiRoom-N10-S10: {env: MiniGrid-MultiRoom-N10-S10-v0, steps: 2.25M}
methods:
  AGAC: {learner: agac}
episodes: 50

# Its paper reports 0.6 at 0.75M steps; the budget is three times that.
settings: {agents: 1, steps: 2.25M, target_return: 0.55, eval.episodes: 16}
tasks:
  MultiRoom-N10-S10: {env: MiniGrid-MultiRoom-N10-S10-v0}
methods:
  AGAC: {learner: agac}
  no bonus: {backend: none}
episodes: 50

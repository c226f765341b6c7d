# Its paper reports 0.6 at 4M steps.
settings: {agents: 1, target_return: 0.55, eval.episodes: 16}
tasks:
  MultiRoom-N12-S10: {env: MiniGrid-MultiRoom-N12-S10-v0}
methods:
  RAPID: {learner: rapid, steps: 12M}
  no bonus: {backend: none, steps: 3M}
episodes: 50

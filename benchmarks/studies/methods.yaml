# Every method on equal terms: one agent on one core, with the same learner wherever the method is a bonus.
settings: {agents: 1, steps: 3M, eval.episodes: 32}
tasks:
  KeyCorridorS4R3: {env: MiniGrid-KeyCorridorS4R3-v0, target_return: 0.85}
  MultiRoom-N7-S8: {env: MiniGrid-MultiRoom-N7-S8-v0, target_return: 0.5}
methods:
  no bonus: {backend: none}
  episodic mask: {backend: first-visit}
  count: {backend: count}
  ICM: {backend: icm}
  RND: {backend: rnd}
  RIDE: {backend: ride, reward.mask: false}
  NovelD: {backend: noveld}
  E3B: {backend: e3b, reward.mask: false}
  DEIR: {backend: deir, reward.mask: false}
  ETD: {backend: etd, reward.mask: false}
  count + parts: {}
  AGAC: {learner: agac}
  RAPID: {learner: rapid}
  AMIGo (sees the whole grid): {learner: amigo, env.wrappers: "minigrid.wrappers:FullyObsWrapper"}
  # 32 envs share each rollout of 2,048 steps, which is four times faster than the preset's one.
  preset paper (3 agents): {preset: paper, agents: 3, learner: {envs: 32, n_steps: 64}}
episodes: 50

settings: {agents: 1, steps: 10M, target_return: 0.8, eval.episodes: 32}
tasks:
  KeyCorridorS3R3: {env: {id: MiniGrid-KeyCorridorS3R3-v0, wrappers: "minigrid.wrappers:FullyObsWrapper"}}
methods:
  AMIGo (sees the whole grid): {learner: amigo}
metrics: [teacher/threshold, teacher/steps, teacher/reached]
episodes: 50

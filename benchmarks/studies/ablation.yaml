# The paper's ablations under the defaults. team.yaml has the rows for 3 agents.
settings: {steps: 4M, env.fixed_seed: 0, eval.episodes: 16, track_states: true}
tasks:
  KeyCorridorS6R3, fixed: {env.id: MiniGrid-KeyCorridorS6R3-v0, target_return: 0.9}
  MultiRoom-N12-S10, fixed: {env.id: MiniGrid-MultiRoom-N12-S10-v0, target_return: 0.55}
methods:
  1 agent: {agents: 1}
  team of 2: {agents: 2}
  2 independent: {agents: 2, team.independent: true}
  team of 5: {agents: 5}
  5 independent: {agents: 5, team.independent: true}
  team of 3, linear decay: {agents: 3, reward.decay: linear, reward.decay_limit: 2000}
  team of 3, novelty alone: {agents: 3, team: {merge: false, share_wins: false}}
seeds: [0, 1]
episodes: 16
cores: 1

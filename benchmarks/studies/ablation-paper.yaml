# The paper's ablations under its own settings. 32 envs share each rollout of 2,048 steps, which is four times faster.
settings:
  {preset: paper, learner.envs: 32, learner.n_steps: 64, steps: 1M, env.fixed_seed: 0, track_states: true, eval.episodes: 16}
tasks:
  KeyCorridorS6R3, fixed: {env.id: MiniGrid-KeyCorridorS6R3-v0, target_return: 0.85}
  MultiRoom-N12-S10, fixed: {env.id: MiniGrid-MultiRoom-N12-S10-v0, target_return: 0.5}
methods:
  1 agent: {agents: 1}
  team of 2: {agents: 2}
  team of 3: {agents: 3}
  team of 5: {agents: 5}
  3 independent: {agents: 3, team.independent: true}
  team of 3, linear decay: {agents: 3, reward.decay: linear, reward.decay_limit: 500}
seeds: [0]
episodes: 8
cores: 1

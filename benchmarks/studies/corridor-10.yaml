tasks:
  KeyCorridorS10R4: {env: MiniGrid-KeyCorridorS10R4-v0, target_return: 0.9, steps: 10M, agents: 2}
seeds: [0]
episodes: 50
cores: 1

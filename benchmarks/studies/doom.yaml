tasks:
  MyWayHome: {env: VizdoomMyWayHome-v1, target_return: 0.95, steps: 3M}

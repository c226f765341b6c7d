"""Adapters of the reward engine to gym.Env, gym.vector.VectorEnv and SB3's VecEnv."""

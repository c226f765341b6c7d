"""PPO on SB3, and what connects any learner to any env."""

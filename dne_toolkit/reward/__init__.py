"""From backends' scores to the reward: mixing, the episodic mask, normalisation and decay."""

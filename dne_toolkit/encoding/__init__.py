"""Any Gymnasium space as flat arrays, and those arrays as countable keys."""

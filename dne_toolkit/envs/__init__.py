"""From an id or a factory to batches of envs, and the adapters of well-known families."""

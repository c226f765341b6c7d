"""A run's settings, its directory and its saved policies."""

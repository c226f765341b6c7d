"""SUNRISE (Lee et al., 2021): ensembles of SAC and Rainbow on one replay buffer."""

"""Studies: grids of tasks, methods and seeds."""

"""Pages about stored runs. They read the run directory alone, and run nothing that it names."""

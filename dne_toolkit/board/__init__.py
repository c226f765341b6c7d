"""Where agents publish named arrays and read each other's, without waiting."""

"""The agents' processes, and the supervisor that starts, evaluates and stops them."""

"""Demo mode, with a simulated course."""

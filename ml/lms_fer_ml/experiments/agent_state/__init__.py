"""Reproduction of the agent-state transformer paper on a simulated classroom."""

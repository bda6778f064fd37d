"""The agent-state transformer, which predicts a state for each member of a group."""

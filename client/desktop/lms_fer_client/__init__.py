"""The desktop client. Only the UI package imports Qt, and no module imports Django or torch."""

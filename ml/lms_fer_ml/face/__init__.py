"""Face detection and facial expression recognition."""

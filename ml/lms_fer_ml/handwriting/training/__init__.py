"""Training the handwriting models."""

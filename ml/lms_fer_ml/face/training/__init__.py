"""Training the expression, pose and engagement models."""

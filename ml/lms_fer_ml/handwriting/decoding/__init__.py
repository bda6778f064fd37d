"""Decoders that convert network outputs to token sequences."""

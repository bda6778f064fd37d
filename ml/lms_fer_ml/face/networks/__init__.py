"""The PyTorch networks from which the face graphs are exported."""

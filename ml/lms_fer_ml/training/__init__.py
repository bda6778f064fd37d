"""The training loop, dataset reader and metrics that all models share."""

"""The site administration console."""

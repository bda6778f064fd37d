"""Backups, and restores that keep every later erasure and revocation."""

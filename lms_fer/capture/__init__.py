"""Capture sessions, snapshot ingestion and the analysis queue."""

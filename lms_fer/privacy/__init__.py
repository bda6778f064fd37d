"""Export, erasure and retention of the personal data that the other apps store."""

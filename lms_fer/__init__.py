"""The lms-fer service."""

"""Delivery of results to an LMS by webhook or xAPI."""

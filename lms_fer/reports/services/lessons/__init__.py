"""Lesson time and findings. docs/lessons.md describes the method."""

"""Handwriting recognition for formulas, text lines and single characters."""

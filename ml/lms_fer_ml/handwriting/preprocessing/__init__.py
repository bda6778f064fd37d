"""Conversion of a page image or InkML file to a normalized network input."""

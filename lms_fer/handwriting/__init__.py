"""Questions with handwritten answers, and the recognition queue."""

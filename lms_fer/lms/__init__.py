"""LMS integration: LTI 1.3, the embed script and result delivery."""

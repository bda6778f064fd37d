"""LTI 1.3: registration, launch, Deep Linking and the roster."""

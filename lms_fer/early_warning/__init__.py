"""Prediction of each learner's risk of failing or withdrawing, from an imported gradebook."""

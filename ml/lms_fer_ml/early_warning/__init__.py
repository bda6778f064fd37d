"""Early warning: predicting each learner's course result from a gradebook."""

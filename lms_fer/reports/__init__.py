"""Rollups of observations, and the statistics, charts, alerts and exports computed from them."""

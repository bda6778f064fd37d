"""Published cells: the only source of a totals-only report, and of a manager's."""

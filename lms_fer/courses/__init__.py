"""Users, courses, roles, capture policy and consent."""

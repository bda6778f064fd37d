"""The display format of lesson positions, shared by the player's pages and the reports."""


def format_position(position_seconds: float) -> str:
    """Format `position_seconds` as a player does: m:ss, or h:mm:ss from one hour."""
    minutes, seconds = divmod(round(position_seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"

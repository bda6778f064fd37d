"""A lesson's video, captions and slides, its playback events, and live classes."""

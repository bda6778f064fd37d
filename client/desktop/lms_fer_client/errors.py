"""Client error codes and their messages. The browser client uses the same codes."""

NETWORK_ERRORS = ("unreachable", "untrusted")

ERROR_MESSAGES = {
    "insecure": "The server's address must begin with https://, unless it is this computer.",
    "invalid_server": "That address does not answer as an lms-fer server.",
    "untrusted": "The server's certificate is not trusted, or this computer's clock is wrong.",
    "refused": "The system does not let this program use the camera. Allow it in the settings.",
    "no_camera": "No camera was found. Plug one in.",
    "busy": "The camera would not start. Another program may be using it, or it is not allowed.",
    "camera_lost": "The camera was unplugged or switched off.",
    "camera_changed": "The camera that you were using is gone, so another is in use.",
    "frozen": "The camera has stopped giving new pictures, so nothing is sent.",
    "covered": "The camera sees nothing. Is its lens covered?",
    "bad_video": "The video file is missing, or cannot be read.",
    "video_ended": "The video has ended.",
    "woke": "The computer was asleep, or its clock was changed.",
    "offline": "The server cannot be reached. Snapshots wait here and are sent when it is back.",
    "rejected": "The server refused the last request. If this goes on, tell your site's admin.",
    "too_old": "A snapshot waited too long to be sent, and counts as a gap.",
    "unreachable": "The server cannot be reached.",
    "superseded": "Capture has moved to another window.",
    "no_consent": "Nothing is captured, because you have not consented or your consent has ended.",
    "notice_changed": "The notice has changed. Please read it again.",
    "site_not_ready": "Capture is off until an admin has said where this site operates.",
    "archived": "This activity is archived.",
    "not_found": "You are not a learner in that activity, or it no longer exists.",
    "signed_out": "This computer's token is unknown, revoked or expired. Pair it again.",
    "pairing_ended": "The code has expired. Ask for a new one.",
    "no_keyring": "No system keyring is available, so the pairing lasts only until you quit.",
    "policy_changed": "Your school has changed how snapshots are analysed.",
    "loading": "Loading the model onto this device. The first time, this can take a few minutes.",
    "analysis_failed": "The model has stopped working on this device.",
    "server_fallback": "This device cannot run the model, so pictures are sent to the server.",
    "cannot_analyse": (
        "This device cannot run the model, and your school takes no pictures, "
        "so nothing is captured."
    ),
    "broken": "Capture has stopped because of a fault of ours. Start it again.",
}


class CaptureError(Exception):
    """`code` is a key of ERROR_MESSAGES; `retry_after` is the minimum retry delay in seconds."""

    def __init__(self, code: str, retry_after: float = 0) -> None:
        super().__init__(ERROR_MESSAGES[code])
        self.code = code
        self.retry_after = retry_after

"""Camera enumeration, which OpenCV lacks. Only Linux can list cameras without opening them."""

import os
import sys
from pathlib import Path

SYSFS_DIRECTORY = Path("/sys/class/video4linux")
DEFAULT_CAMERA_COUNT = 4


def list_cameras() -> dict[int, str]:
    """Return camera names by OpenCV index. Outside Linux, the entries are placeholders."""
    if sys.platform != "linux":
        return {index: f"Camera {index + 1}" for index in range(DEFAULT_CAMERA_COUNT)}
    cameras = {}
    for node in SYSFS_DIRECTORY.glob("video*"):
        try:
            # V4L2 device nodes with a nonzero `index` provide metadata, not video.
            if (node / "index").read_text().strip() == "0":
                cameras[int(node.name.removeprefix("video"))] = (node / "name").read_text().strip()
        except OSError:
            continue  # The device was removed during enumeration.
    return dict(sorted(cameras.items()))


def select_camera(requested_index: int | None) -> int:
    """Return `requested_index` if that camera is connected, otherwise the first connected index."""
    camera_names = list_cameras()
    if requested_index is not None and requested_index in camera_names:
        return requested_index
    return next(iter(camera_names), requested_index or 0)


def diagnose_open_failure(camera_index: int) -> str:
    """Return the error code that explains why OpenCV failed to open `camera_index`."""
    if camera_index not in list_cameras():
        return "no_camera"
    is_forbidden = sys.platform == "linux" and not os.access(f"/dev/video{camera_index}", os.R_OK)
    return "refused" if is_forbidden else "busy"

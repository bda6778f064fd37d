"""Binary encoding of observations, one record each. Concatenated buffers decode as one array."""

import math
from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from lms_fer.reports.services.rollups.intervals import Observation, ObservationInterval
from lms_fer_ml.face.postprocessing import Attention, Status

# A record's `attention` is an index into this tuple. It is stored, so only append to it.
ATTENTION_CODES = (
    None,
    Attention.ON_SCREEN,
    Attention.LOOKING_AWAY,
    Attention.LOOKING_DOWN,
    Attention.EYES_CLOSED,
    Attention.YAWNING,
)
RECORD_DTYPE = np.dtype(
    [
        ("start", "<f8"),  # Unix timestamp
        ("duration_seconds", "<f4"),
        ("interval_seconds", "<u2"),
        ("position", "<f4"),  # NaN if unknown
        ("engagement", "<f4"),  # NaN if unknown
        ("presence", "u1"),
        ("attention", "u1"),
        ("is_unadjusted", "?"),
    ]
)


class Presence(IntEnum):
    UNKNOWN = 0
    SEEN = 1
    ABSENT = 2


def build_record(observation: Observation, interval: ObservationInterval) -> tuple:
    """Return the values of `observation` and its `interval` in the order of RECORD_DTYPE."""
    is_seen = "seen" in interval.sums
    is_absent = observation.status == Status.NO_FACE and not observation.misread
    return (
        interval.start.timestamp(),
        interval.duration_seconds,
        observation.interval_seconds,
        math.nan if observation.position is None else observation.position,
        observation.engagement if "rated" in interval.sums else math.nan,
        Presence.SEEN if is_seen else Presence.ABSENT if is_absent else Presence.UNKNOWN,
        ATTENTION_CODES.index(observation.attention if is_seen else None),
        "unadjusted" in interval.sums,
    )


def pack_records(pairs: Iterable[tuple[Observation, ObservationInterval]]) -> bytes:
    return np.array([build_record(*pair) for pair in pairs], RECORD_DTYPE).tobytes()


def unpack_records(buffers: Iterable[bytes | memoryview]) -> NDArray:
    return np.frombuffer(b"".join(buffers), RECORD_DTYPE)

"""Prints the CPU seconds per frame of `fer`. frame_cost.py runs it in a separate environment."""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from fer.fer import FER

detector = FER()
frames = [path.read_bytes() for path in sorted(Path(sys.argv[1]).iterdir())]


def detect_face(frame: bytes) -> bool:
    return bool(
        detector.detect_emotions(cv2.imdecode(np.frombuffer(frame, np.uint8), cv2.IMREAD_COLOR))
    )


for frame in frames[:5]:
    detect_face(frame)
start_time = time.process_time()
detection_count = sum(map(detect_face, frames))
print(
    json.dumps(
        {
            "seconds": (time.process_time() - start_time) / len(frames),
            "detection_count": detection_count,
        }
    )
)

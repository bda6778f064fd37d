"""Prints RapidOCR's CPU seconds and outputs. handwriting.py runs it in a separate environment."""

import json
import sys
import time
from pathlib import Path

from rapidocr import RapidOCR

engine = RapidOCR(params={"EngineConfig.onnxruntime.intra_op_num_threads": 1})
images = [path.read_bytes() for path in sorted(Path(sys.argv[1]).iterdir())]


def recognize_text(image: bytes) -> str:
    # Skip detection and angle classification: this is RapidOCR's fastest mode for a single line.
    return "".join(engine(image, use_det=False, use_cls=False).txts or ())


for image in images[:5]:
    recognize_text(image)
start_time = time.process_time()
texts = list(map(recognize_text, images))
print(json.dumps({"seconds": (time.process_time() - start_time) / len(images), "texts": texts}))

"""Django settings for the baseline pipeline: MTCNN with default options, then eager LDFER."""

import io
import os
from functools import cache

from django.apps import AppConfig

from lms_fer.settings import *  # noqa: F403
from lms_fer.settings import INSTALLED_APPS, WEIGHTS

# At about 100 ms a frame, the default batch would outlast its lease and be analyzed twice.
BATCH_SIZE = 48

INSTALLED_APPS.append(f"{__name__}.BaselineConfig")


class BaselineConfig(AppConfig):
    name = __package__

    def ready(self):
        from lms_fer.capture.services import queue, worker

        worker.analyze_snapshots = analyze_snapshots
        queue.CPU_BATCH_SIZE = BATCH_SIZE


@cache
def load_models():
    import torch
    from facenet_pytorch import MTCNN

    from lms_fer_ml.face.networks.ldfer import load_ldfer

    # The weights bundled with facenet-pytorch are legacy pickles, which torch rejects by default.
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    torch.set_num_threads(1)  # There is one worker process per core.
    torch.set_grad_enabled(False)
    return MTCNN(), load_ldfer(WEIGHTS)


def analyze_snapshots(_, snapshots):
    from PIL import Image
    from torchvision.transforms.functional import to_tensor

    from lms_fer.capture import encryption
    from lms_fer_ml.face.postprocessing import EXPRESSIONS, AnalysisResult, FacePrediction, Status

    detector, classifier = load_models()
    results = {}
    for snapshot in snapshots:
        image = Image.open(io.BytesIO(encryption.decrypt_image(snapshot.image.sealed))).convert(
            "RGB"
        )
        boxes, _ = detector.detect(image)
        prediction = FacePrediction(Status.NO_FACE)
        if boxes is not None:
            face_crop = image.crop(boxes[0].tolist()).convert("L").resize((64, 64))
            probabilities = classifier(to_tensor(face_crop)[None]).softmax(1)[0].tolist()
            prediction = FacePrediction(
                Status.OK, probabilities=dict(zip(EXPRESSIONS, probabilities, strict=True))
            )
        results[snapshot] = AnalysisResult(prediction)
    return results

"""The public functions of `lms_fer_ml`."""

import functools
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lms_fer_ml import environment, image_sources, registry
from lms_fer_ml.errors import InputError as InputError
from lms_fer_ml.face import gallery
from lms_fer_ml.face.analyzer import Analyzer
from lms_fer_ml.face.postprocessing import FacePrediction as FacePrediction
from lms_fer_ml.handwriting.kinds import CHARACTER, CHARACTER_MODELS, ENGLISH, KINDS, LANGUAGES
from lms_fer_ml.image_sources import FilePath, ImageSource
from lms_fer_ml.video.analysis import VideoAnalysis
from lms_fer_ml.video.analysis import VideoRecord as VideoRecord
from lms_fer_ml.video.decoding import VideoError as VideoError

if TYPE_CHECKING:
    from lms_fer_ml.handwriting.recognition import Recognition
    from lms_fer_ml.handwriting.recognizer import PageRecognizer

MAX_LOADED_MODELS = 4

load_cached_analyzer = functools.lru_cache(MAX_LOADED_MODELS)(Analyzer)


def load_analyzer(weights: FilePath | None, presence: bool, thread_count: int = 1) -> Analyzer:
    return load_cached_analyzer(
        environment.get_cache_directory(),
        Path(weights).expanduser() if weights else environment.get_weights_directory(),
        presence_only=presence,
        device=environment.get_device(),
        thread_count=thread_count,
    )


def analyze_image(
    image: ImageSource,
    all_faces: bool = False,
    *,
    presence: bool = False,
    weights: FilePath | None = None,
    thread_count: int | None = None,
) -> list[FacePrediction]:
    """Estimate the expression, pose, attention and engagement of the faces in one image.

    Args:
        image: A path, an encoded file's bytes, a PIL image, or a uint8 RGB array.
        all_faces: Return one record for each face, in reading order. Otherwise the image is one
            learner's snapshot, and several faces give the status `multiple_faces`.
        presence: Only detect faces. The expression model is not loaded.
        weights: A custom expression model's directory. Defaults to LMS_FER_WEIGHTS, if it is set.
        thread_count: Defaults to every core with `all_faces`, and otherwise to 1.

    Returns:
        At least one record. An image without a face gives one whose `status` is the reason.

    Raises:
        InputError: `image` cannot be decoded.
        OSError: `image` is a path that cannot be read.
    """
    if not all_faces:
        frame = image_sources.decode_source(image)
        [result] = load_analyzer(weights, presence, thread_count or 1).analyze_frames([frame])
        return [result.prediction]
    frame = image_sources.decode_source(image, gallery.MAX_FRAME_SIDE)
    with gallery.GalleryAnalyzer(load_analyzer(weights, presence), thread_count) as analyzer:
        return [result.prediction for result in analyzer.analyze_frame(frame)]


def analyze_video(
    path: FilePath,
    interval_seconds: float = 1.0,
    all_faces: bool = False,
    *,
    presence: bool = False,
    weights: FilePath | None = None,
    thread_count: int | None = None,
) -> Iterator[VideoRecord]:
    """Analyze the first frame of each interval of a video, lazily and in constant memory.

    Args:
        path: An MP4, MOV, MKV or WebM file.
        interval_seconds: The sampling interval. One shorter than a frame samples every frame.
        all_faces: Yield one record for each face, with a `track_id` that follows its position.
            Otherwise the video is one learner's camera.
        presence: Only detect faces. The expression model is not loaded.
        weights: A custom expression model's directory. Defaults to LMS_FER_WEIGHTS, if it is set.
        thread_count: Defaults to every core.

    Returns:
        An iterator of records in time order, with at least one for each sampled frame.

    Raises:
        VideoError: `path` is not a video. If it is damaged, the iterator raises this after the
            records that precede the damage.
        OSError: `path` cannot be read.
    """
    analyzer = load_analyzer(weights, presence)
    analysis = VideoAnalysis(Path(path), analyzer, interval_seconds, all_faces, thread_count)
    return (record for _, records in analysis for record in records)


@functools.lru_cache(MAX_LOADED_MODELS)
def load_recognizer(kind: str, weights_directory: Path, language: str) -> PageRecognizer:
    # Imported lazily, so that face analysis does not load OpenCV.
    from lms_fer_ml.handwriting.recognizer import create_recognizer

    return create_recognizer(
        kind, environment.get_cache_directory(), weights_directory, language=language
    )


def recognize_handwriting(
    image: ImageSource,
    kind: Literal["math", "line", "character"] = "math",
    *,
    language: str = ENGLISH,
    alphabet: str = CHARACTER,
    weights: FilePath | None = None,
) -> list[Recognition]:
    """Recognize a handwritten formula (as LaTeX), lines of text or a character.

    Args:
        image: A path or bytes (an image or InkML), a PIL image, or a uint8 RGB array.
        kind: The model to use.
        language: Of a line. "en" uses the model of `lms-fer download-model line` if it is
            installed, and "other" always uses the bundled model.
        alphabet: Of a character: "digit", "latin", or "character" for Chinese.
        weights: A custom model's directory.

    Returns:
        One record, with `text`, `confidence`, `alternatives` and `is_confident`.

    Raises:
        InputError: `image` cannot be decoded, or has no legible writing.
        OSError: `image` is a path that cannot be read.
    """
    for parameter_name, value, choices in (
        ("kind", kind, KINDS),
        ("language", language, LANGUAGES),
        ("alphabet", alphabet, CHARACTER_MODELS),
    ):
        if value not in choices:
            raise InputError(
                f"{parameter_name} is {value!r}, but must be one of {', '.join(choices)}."
            )
    content = image_sources.load_source(image)
    if not isinstance(content, bytes):
        from lms_fer_ml.handwriting.preprocessing import pages

        buffer = io.BytesIO()
        content.thumbnail((pages.MAX_PAGE_SIDE, pages.MAX_PAGE_SIDE))
        content.convert("RGBA").save(buffer, "PNG", exif=content.getexif())
        content = buffer.getvalue()
    name, default_directory = environment.resolve_handwriting_model(
        kind, language, alphabet, registry.get_bundled_directory
    )
    directory = Path(weights).expanduser() if weights else default_directory
    return [load_recognizer(name, directory, language).recognize_page(content)]

"""Recognition of a handwritten answer's image or InkML file, without torch."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lms_fer_ml import registry
from lms_fer_ml.errors import InputError
from lms_fer_ml.handwriting import recognition
from lms_fer_ml.handwriting.decoding import beam_search, ctc
from lms_fer_ml.handwriting.decoding.lexicon import LEXICON_FILE, Lexicon
from lms_fer_ml.handwriting.kinds import (
    ENGLISH,
    LINE,
    MATH,
    READ_GRAPH_FILENAME,
    REJECT_LABEL,
    STEP_GRAPH_FILENAME,
)
from lms_fer_ml.handwriting.preprocessing import foreground, normalization, pages
from lms_fer_ml.handwriting.recognition import (
    MAX_ALTERNATIVES,
    Hypotheses,
    ProgressCallback,
    Recognition,
)
from lms_fer_ml.handwriting.trocr import files as trocr_files
from lms_fer_ml.handwriting.trocr.recognizer import TrOCRRecognizer
from lms_fer_ml.manifest import Manifest
from lms_fer_ml.runtime import create_inference_session

# The thresholds of `Recognition.is_confident`. docs/handwriting-card.md gives their method.
MIN_CONFIDENCES = {MATH: 0.02, LINE: 0.01}
MIN_CHARACTER_CONFIDENCE = 0.8
# Image scale factors. The decoder's log probabilities are averaged across scales at each step.
ENSEMBLE_SCALES = (1, 1.17, 0.87)
TEMPERATURE = 0.75  # label smoothing and augmentation make the math model underconfident
# Added to logits. The two cases of these letters differ only in size, and synthetic formulas sample
# them equally, but real formulas have about 15 times more of the lowercase ones.
LABEL_BIASES = {"X": -2.0, "Y": -2.0}
DEFAULT_SYMBOL_HEIGHT = 16  # of a math model whose manifest has no `symbol_height`


class Recognizer:
    def __init__(
        self,
        kind: str,
        cache_directory: Path,
        weights_directory: Path,
        thread_count: int = 1,
        language: str = ENGLISH,
    ) -> None:
        manifest = Manifest.from_directory(weights_directory)
        if manifest.name != kind:
            raise InputError(f"{weights_directory} does not hold a model of the kind {kind!r}.")
        self.kind = kind
        self.labels = manifest.labels
        self.symbol_height = manifest.settings.get("symbol_height", DEFAULT_SYMBOL_HEIGHT)
        lexicon_path = weights_directory / LEXICON_FILE
        has_lexicon = language == ENGLISH and lexicon_path.is_file()
        self.lexicon = Lexicon(lexicon_path) if has_lexicon else None
        graph_filenames = (
            [READ_GRAPH_FILENAME, STEP_GRAPH_FILENAME] if kind == MATH else [READ_GRAPH_FILENAME]
        )
        graph_directory = registry.get_or_export_graphs(cache_directory, weights_directory)
        self.sessions = {
            filename: create_inference_session(
                graph_directory / filename, thread_count=thread_count
            )
            for filename in graph_filenames
        }

    def recognize_page(
        self, page_bytes: bytes, on_progress: ProgressCallback | None = None
    ) -> Recognition:
        """Return the most probable text of `page_bytes` and up to MAX_ALTERNATIVES alternatives.

        `on_progress` is called before each line of text, so that a worker can renew its lease.
        Raises ImageError with the code `unreadable` if there is no hypothesis or the best is empty.
        """
        if self.kind == LINE:
            hypotheses = recognition.decode_lines(page_bytes, self.decode_line, on_progress)
        else:
            decode_image = self.decode_formula if self.kind == MATH else self.decode_character
            hypotheses = decode_image(self.preprocess_page(page_bytes))
        min_confidence = MIN_CONFIDENCES.get(self.kind, MIN_CHARACTER_CONFIDENCE)
        return recognition.build_recognition(hypotheses, min_confidence)

    def preprocess_page(self, page_bytes: bytes) -> foreground.ForegroundImage:
        return normalization.NORMALIZERS[self.kind](
            foreground.extract_foreground(pages.decode_page(page_bytes))
        )

    def run_network(self, image: foreground.ForegroundImage) -> list[NDArray[np.float32]]:
        return self.sessions[READ_GRAPH_FILENAME].run(None, {"ink": image[None, None]})

    def decode_formula(self, image: foreground.ForegroundImage) -> Hypotheses:
        scales = np.multiply(ENSEMBLE_SCALES, self.symbol_height / normalization.SYMBOL_HEIGHT)
        decode_steps = [
            self.create_decode_step(normalization.rescale_image(image, scale, scale))
            for scale in scales
        ]
        label_biases = np.array([LABEL_BIASES.get(label, 0) for label in self.labels], np.float32)

        def run_ensemble_step(
            parent_indices: list[int], last_token_ids: list[int]
        ) -> NDArray[np.float32]:
            outputs = [decode_step(parent_indices, last_token_ids) for decode_step in decode_steps]
            logits = np.mean(outputs, axis=0) / TEMPERATURE + label_biases
            return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))

        return [
            (" ".join(self.labels[token_id] for token_id in token_ids), probability)
            for token_ids, probability in beam_search.decode_beam_search(
                run_ensemble_step, self.labels
            )
        ]

    def create_decode_step(self, image: foreground.ForegroundImage) -> beam_search.DecodeStep:
        """Encode `image`, and return a step function that stores the beams' recurrent state."""
        output_names = [output.name for output in self.sessions[READ_GRAPH_FILENAME].get_outputs()]
        inputs = dict(zip(output_names, self.run_network(np.pad(image, 2)), strict=True))
        recurrent_names = [name for name in output_names if name.startswith(("state", "past"))]

        def run_decoder_step(
            parent_indices: list[int], last_token_ids: list[int]
        ) -> NDArray[np.float32]:
            parent_states = {name: inputs[name][parent_indices] for name in recurrent_names}
            step_inputs = {**inputs, **parent_states, "last": np.array(last_token_ids, np.int64)}
            log_probabilities, *next_states = self.sessions[STEP_GRAPH_FILENAME].run(
                None, step_inputs
            )
            inputs.update(zip(recurrent_names, next_states, strict=True))
            return log_probabilities

        return run_decoder_step

    def decode_line(self, image: foreground.ForegroundImage) -> Hypotheses:
        log_probabilities = self.run_network(normalization.normalize_line(image))[0][0]

        @functools.cache
        def score_prefix(label_ids: ctc.LabelSequence) -> float:
            if not self.lexicon:
                return 0
            text = "".join([self.labels[label_id] for label_id in label_ids])
            return self.lexicon.score_text(text, is_complete=False)

        hypotheses = [
            (self.convert_labels_to_text(label_ids), probability)
            for label_ids, probability in ctc.decode_prefix_search(
                log_probabilities, score_prefix=score_prefix
            )
        ]
        return self.lexicon.rescore_texts(hypotheses) if self.lexicon else hypotheses

    def convert_labels_to_text(self, label_ids: ctc.LabelSequence) -> str:
        return " ".join("".join(self.labels[label_id] for label_id in label_ids).split())

    def decode_character(self, image: foreground.ForegroundImage) -> Hypotheses:
        probabilities = self.run_network(image)[0][0]
        # The rest are not renormalized, so a sign outside the alphabet gets a low confidence.
        top_label_ids = [
            label_id
            for label_id in np.argsort(-probabilities)
            if self.labels[label_id] != REJECT_LABEL
        ][: MAX_ALTERNATIVES + 1]
        return [
            (self.labels[label_id], float(probabilities[label_id])) for label_id in top_label_ids
        ]


type PageRecognizer = Recognizer | TrOCRRecognizer


def create_recognizer(
    kind: str,
    cache_directory: Path,
    weights_directory: Path,
    thread_count: int = 1,
    language: str = ENGLISH,
) -> PageRecognizer:
    if kind == LINE and Manifest.from_directory(weights_directory).name == trocr_files.MODEL_NAME:
        return TrOCRRecognizer(weights_directory, thread_count)
    return Recognizer(kind, cache_directory, weights_directory, thread_count, language)

"""Split the sources of synthetic English lines, and render the validation and test sets.

The three splits share no phrase or font. CROHME's symbols are not licensed for commercial use, so
only the validation and test sets have them. docs/handwriting-card.md gives the commands.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import parquet

from lms_fer_ml.handwriting.decoding.lexicon import LEXICON_FILE
from lms_fer_ml.handwriting.preprocessing.foreground import ForegroundImage
from lms_fer_ml.handwriting.training.formula_layout import (
    VERTICAL_EXTENTS,
    FormulaTypesetter,
    SymbolBank,
    build_symbol_bank,
)
from lms_fer_ml.handwriting.training.glyphs import encode_image
from lms_fer_ml.handwriting.training.line_glyphs import Glyph
from lms_fer_ml.handwriting.training.line_renderer import (
    LineRenderer,
    rasterize_points,
    typeset_words,
)

HELD_OUT_SPLITS = ("validation", "test")
HELD_OUT_PHRASE_COUNT = 1500
LINE_COUNT = 400
POINT_SPACING = 0.015  # in ascender heights
MIN_COUNT_BY_LENGTH = {1: 2000, 2: 100, 3: 5}  # rarer strings are mostly abbreviations


def extract_phrases(wordnet_text: str) -> list[str]:
    """Return WordNet's example phrases in a fixed random order."""
    phrases = sorted(set(re.findall(r'"([A-Za-z][A-Za-z0-9 ,.?!\'-]{6,})"', wordnet_text)))
    Random(0).shuffle(phrases)
    return phrases


def count_words(wordnet_text: str, phrases: list[str]) -> dict[str, int]:
    """Count the words of WordNet's definitions and of `phrases`, without rare short ones."""
    definitions = re.findall(r'\| ([^"\n]*)', wordnet_text)
    counts = Counter(re.findall(r"[a-z]+(?:'[a-z]+)?", " ".join(definitions + phrases).lower()))
    return {
        word: count
        for word, count in sorted(counts.items())
        if count >= MIN_COUNT_BY_LENGTH.get(len(word), 2)
    }


def get_symbol_split(formula_name: str) -> str | None:
    """Split CROHME's `formulaire` forms by number. Other names do not identify a writer."""
    form_match = re.match(r"formulaire(\d+)", formula_name)
    return HELD_OUT_SPLITS[int(form_match[1]) % 2] if form_match else None


def sample_handwritten_glyph(symbol_bank: SymbolBank, character: str, rng: Random) -> Glyph:
    box = FormulaTypesetter(symbol_bank, rng).typeset_symbol(character)
    side_bearing = 0.09
    points = np.concatenate([resample_stroke(stroke) for stroke in box.strokes])
    x_height, _ = VERTICAL_EXTENTS["x"]
    return Glyph(np.add(points, (side_bearing, 0)), box.width + 2 * side_bearing, x_height)


def resample_stroke(stroke: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return points along the polyline `stroke`, POINT_SPACING apart."""
    segment_lengths = np.linalg.norm(np.diff(stroke, axis=0), axis=1)
    distances = np.append(0, np.cumsum(segment_lengths))
    sample_distances = np.arange(0, distances[-1] + POINT_SPACING, POINT_SPACING)
    return np.column_stack([np.interp(sample_distances, distances, axis) for axis in stroke.T])


class SymbolLineRenderer(LineRenderer):
    """Draws handwritten symbols, and takes the characters that they lack from a font."""

    def __init__(self, font_directory: Path, text_path: Path, symbol_bank: SymbolBank) -> None:
        super().__init__(font_directory, text_path)
        self.symbol_bank = symbol_bank

    def render_symbols(self, text: str, rng: Random) -> ForegroundImage:
        font = rng.choice(self.fonts)

        def sample_glyph(character: str) -> Glyph:
            if character in self.symbol_bank:
                return sample_handwritten_glyph(self.symbol_bank, character, rng)
            return font.get_glyph(character)

        words = [list(map(sample_glyph, word)) for word in text.split()]
        return rasterize_points(typeset_words(words, rng.uniform(0.45, 0.65), rng), rng)


def write_lines(renderer: SymbolLineRenderer, source: str, path: Path) -> None:
    rng = Random(path.name)
    render_text = renderer.render_outlines if source == "fonts" else renderer.render_symbols
    rows = []
    for _ in range(LINE_COUNT):
        text = renderer.text_generator.generate_text(rng)
        pixels = (np.pad(render_text(text, rng), 10) * 255).astype(np.uint8)
        rows.append({"image": encode_image(pixels), "text": text})
    parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fonts", type=Path, required=True, help="has validation/ and test/")
    parser.add_argument("--symbols", type=Path, required=True)
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    wordnet_text = "".join(path.read_text() for path in options.wordnet.glob("data.*"))
    phrases = extract_phrases(wordnet_text)
    symbols = parquet.read_table(options.symbols)
    symbol_splits = np.array(list(map(get_symbol_split, symbols["name"].to_pylist())))
    for split in HELD_OUT_SPLITS:
        symbol_bank = build_symbol_bank(symbols.filter(symbol_splits == split).to_pylist())
        with tempfile.TemporaryDirectory() as temporary_directory:
            text_path = Path(temporary_directory, "phrases.txt")
            text_path.write_text("\n".join(phrases.pop() for _ in range(HELD_OUT_PHRASE_COUNT)))
            renderer = SymbolLineRenderer(options.fonts / split, text_path, symbol_bank)
        for source in ("fonts", "strokes"):
            write_lines(renderer, source, options.output / f"{source}_{split}.parquet")
    (options.output / "phrases.txt").write_text("\n".join(phrases))
    word_counts = count_words(wordnet_text, phrases)
    (options.output / LEXICON_FILE).write_text(json.dumps(word_counts, separators=",:") + "\n")


if __name__ == "__main__":
    main()

"""Beam search over the math model's tokens, constrained by the LaTeX grammar."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lms_fer_ml.handwriting.latex import END, MAX_NESTING_DEPTH, ParserState

BEAM_WIDTH = 5
MAX_TOKEN_COUNT = 150
# `tokenize_latex` counts two levels per group: one for the command and one for its braces.
MAX_GROUP_DEPTH = MAX_NESTING_DEPTH // 2
LENGTH_BONUS = 0.3
PRUNING_MARGIN = 7  # maximum log probability gap between a beam and the best beam

# Maps each beam's parent index and last token ID to log probabilities, beams × vocabulary size.
DecodeStep = Callable[[list[int], list[int]], NDArray[np.float32]]


class Beam(NamedTuple):
    score: float
    token_ids: tuple[int, ...] = ()
    parser_state: ParserState = ParserState()
    parent_index: int = 0


def decode_beam_search(
    decode_step: DecodeStep, labels: list[str]
) -> list[tuple[tuple[int, ...], float]]:
    """Return the token IDs and probability of each complete formula, most probable first.

    The list is empty if no beam ends within MAX_TOKEN_COUNT tokens. Unfinished beams are
    discarded, because a truncated formula is incorrect even with balanced braces.
    """
    end_token_id = labels.index(END)
    beams: list[Beam] = [Beam(0)]
    finished_beams: list[Beam] = []
    for _ in range(MAX_TOKEN_COUNT):
        last_token_ids = [beam.token_ids[-1] if beam.token_ids else end_token_id for beam in beams]
        log_probabilities = decode_step([beam.parent_index for beam in beams], last_token_ids)
        scores = log_probabilities + np.array([[beam.score] for beam in beams])
        next_beams: list[Beam] = []
        for flat_index in np.argsort(-scores, axis=None).tolist():
            parent_index, token_id = divmod(flat_index, len(labels))
            parent_beam = beams[parent_index]
            score = float(scores[parent_index, token_id])
            best_score = max(
                (beam.score for beam in (*finished_beams, *next_beams[:1])), default=-np.inf
            )
            beam_count = len(next_beams) + len(finished_beams)
            if beam_count == BEAM_WIDTH or score < best_score - PRUNING_MARGIN:
                break
            if not parent_beam.parser_state.accepts_token(labels[token_id]):
                continue
            if token_id == end_token_id:
                finished_beams.append(Beam(score, parent_beam.token_ids))
                continue
            state = parent_beam.parser_state.consume_token(labels[token_id])
            if count_open_groups(state) <= MAX_GROUP_DEPTH:
                next_beams.append(
                    Beam(score, (*parent_beam.token_ids, token_id), state, parent_index)
                )
        if not (beams := next_beams):
            break
    return rank_beams(finished_beams) if finished_beams else []


def count_open_groups(state: ParserState) -> int:
    return count_open_groups(state.parent) + 1 if state.parent else 0


def rank_beams(beams: list[Beam]) -> list[tuple[tuple[int, ...], float]]:
    """Sort `beams` by log probability + LENGTH_BONUS per token; preserve the total probability."""
    scores = np.array([beam.score for beam in beams])
    # LENGTH_BONUS offsets the bias of summed log probabilities towards short sequences.
    adjusted_scores = scores + LENGTH_BONUS * np.array([len(beam.token_ids) for beam in beams])
    probabilities = np.exp(
        adjusted_scores - np.logaddexp.reduce(adjusted_scores) + np.logaddexp.reduce(scores)
    )
    return [
        (beams[index].token_ids, float(probabilities[index]))
        for index in np.argsort(-probabilities)
    ]

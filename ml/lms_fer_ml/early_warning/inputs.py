"""A group as a table with one row per member, and its encoding as network inputs."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

UNKNOWN_INDEX = 0
INPUT_NAMES = ("combinations", "cells", "numbers", "padding")

Array = NDArray[Any]


@dataclasses.dataclass(frozen=True)
class Group:
    attributes: Array  # members × attributes, as strings
    coordinates: Array  # members × 2, input to the grid embedding
    numeric_features: Array  # members × numeric features; may have 0 columns
    states: Array | None = None

    def __len__(self) -> int:
        return len(self.coordinates)

    def select_members(self, indices: Array) -> Group:
        states = None if self.states is None else self.states[indices]
        return Group(
            self.attributes[indices],
            self.coordinates[indices],
            self.numeric_features[indices],
            states,
        )

    def build_sentences(self) -> list[str]:
        """Return each member's attributes joined into one sentence."""
        return [", ".join(attributes) + "." for attributes in self.attributes.tolist()]


class Vocabulary:
    """Maps each attribute combination in `sentences` to an index, and others to UNKNOWN_INDEX."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self.sentences = list(sentences)
        self.indices = {
            sentence: index for index, sentence in enumerate(sentences, UNKNOWN_INDEX + 1)
        }

    @classmethod
    def from_groups(cls, groups: Iterable[Group]) -> Self:
        return cls(sorted({sentence for group in groups for sentence in group.build_sentences()}))

    def encode_groups(self, groups: Sequence[Group]) -> dict[str, Array]:
        """Return the network inputs by name, with `groups` padded to the maximum member count."""
        combination_indices = [
            np.array([self.indices.get(text, UNKNOWN_INDEX) for text in group.build_sentences()])
            for group in groups
        ]
        return {
            "combinations": pad_and_stack(combination_indices, np.int64, UNKNOWN_INDEX),
            "cells": pad_and_stack([group.coordinates for group in groups], np.float32, 0),
            "numbers": pad_and_stack([group.numeric_features for group in groups], np.float32, 0),
            "padding": pad_and_stack([np.zeros(len(group)) for group in groups], np.bool_, True),
        }


def pad_and_stack(arrays: Sequence[Array], dtype: type, fill_value: int) -> Array:
    """Stack `arrays`, padding their first axis to the maximum length with `fill_value`."""
    shape = (len(arrays), max(map(len, arrays)), *arrays[0].shape[1:])
    batch: Array = np.full(shape, fill_value, dtype)
    for row, array in zip(batch, arrays, strict=True):
        row[: len(array)] = array
    return batch

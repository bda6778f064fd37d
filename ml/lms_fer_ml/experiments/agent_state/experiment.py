"""Cross-validation of ABLATIONS per layer count and two baselines, on sorted and shuffled data."""

import contextlib
import dataclasses
import io
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from lms_fer_ml.early_warning.inputs import Group, Vocabulary
from lms_fer_ml.early_warning.networks import text_embeddings
from lms_fer_ml.early_warning.networks.transformer import AgentStateTransformer, TransformerConfig
from lms_fer_ml.early_warning.training.task import StateClassificationTask
from lms_fer_ml.experiments.agent_state import simulator
from lms_fer_ml.experiments.agent_state.baselines import CNN, MLP
from lms_fer_ml.training.trainer import Hyperparameters, Trainer

FOLD_COUNT = 3
BASE_CONFIG = TransformerConfig(dropout=0.05)
# The letters are the enabled embeddings: positional, categorical, map (grid) and contextual.
ABLATIONS = {
    "PCMC": BASE_CONFIG,
    "CMC": dataclasses.replace(BASE_CONFIG, positional=False),
    "PMC": dataclasses.replace(BASE_CONFIG, categorical=False),
    "PCC": dataclasses.replace(BASE_CONFIG, grid=False),
    "PCM": dataclasses.replace(BASE_CONFIG, contextual=False),
}


@dataclasses.dataclass(frozen=True)
class ExperimentConfig:
    scenario_count: int = 720
    layer_counts: Sequence[int] = (1, 2, 3, 4, 5)
    hyperparameters: Hyperparameters = dataclasses.field(
        default_factory=lambda: Hyperparameters(epochs=4, batch_size=256, learning_rate=0.01)
    )
    bert_model: str = text_embeddings.DEFAULT_BERT_MODEL


def split_folds(time_steps: Sequence[simulator.TimeStep]) -> list[tuple[list[int], list[int]]]:
    """Return the training and test indices into `time_steps` per fold, grouped by `scenario_id`."""
    fold_ids = np.array([time_step.scenario_id % FOLD_COUNT for time_step in time_steps])
    return [
        (np.flatnonzero(fold_ids != fold_id).tolist(), np.flatnonzero(fold_ids == fold_id).tolist())
        for fold_id in range(FOLD_COUNT)
    ]


def cross_validate(
    build_model: Callable[[], nn.Module],
    folds: Sequence[tuple[StateClassificationTask, StateClassificationTask]],
    hyperparameters: Hyperparameters,
) -> float:
    """Return the mean test accuracy over the (training, test) `folds`."""
    accuracies = []
    for training_task, test_task in folds:
        torch.manual_seed(hyperparameters.seed)
        with contextlib.redirect_stderr(io.StringIO()):  # suppresses the epoch logs of 162 runs
            model = Trainer(build_model(), training_task, hyperparameters).train_model()
        accuracies.append(test_task.compute_accuracy(model))
    return round(float(np.mean(accuracies)), 4)


def build_model_factories(
    config: ExperimentConfig, embeddings: Tensor
) -> dict[str, Callable[[], nn.Module]]:
    return {
        **{
            f"{name}-{layer_count}": partial(
                AgentStateTransformer,
                dataclasses.replace(ablation_config, layers=layer_count),
                embeddings,
            )
            for name, ablation_config in ABLATIONS.items()
            for layer_count in config.layer_counts
        },
        "CNN": partial(CNN, BASE_CONFIG, embeddings),
        "MLP": partial(MLP, BASE_CONFIG, embeddings, simulator.SEAT_COUNT),
    }


def run_experiment(config: ExperimentConfig) -> dict[str, Any]:
    """Return each model's accuracy with the members sorted by state, and shuffled."""
    time_steps = simulator.simulate_scenarios(config.scenario_count, config.hyperparameters.seed)
    sorted_groups = [simulator.sort_by_state(time_step.group) for time_step in time_steps]
    rng = np.random.default_rng(config.hyperparameters.seed)
    vocabulary = Vocabulary.from_groups(sorted_groups)
    embeddings = text_embeddings.embed_sentences(vocabulary.sentences, config.bert_model)
    model_factories = build_model_factories(config, embeddings)

    def evaluate_models(groups: Sequence[Group]) -> dict[str, float]:
        folds = [
            (
                StateClassificationTask([groups[index] for index in training_indices], vocabulary),
                StateClassificationTask([groups[index] for index in test_indices], vocabulary),
            )
            for training_indices, test_indices in split_folds(time_steps)
        ]
        return {
            name: cross_validate(build_model, folds, config.hyperparameters)
            for name, build_model in tqdm(model_factories.items(), leave=False, disable=None)
        }

    states = np.concatenate([np.asarray(time_step.group.states) for time_step in time_steps])
    optimal_predictions = np.concatenate([step.optimal_predictions for step in time_steps])
    return {
        "data": f"simulated: {config.scenario_count} classes, {len(states)} states of learners",
        "majority_class": round(float(np.bincount(states).max() / len(states)), 4),
        "best_possible": round(float((optimal_predictions == states).mean()), 4),
        "listed_by_state": evaluate_models(sorted_groups),
        "shuffled": evaluate_models(
            [simulator.shuffle_members(group, rng) for group in sorted_groups]
        ),
    }

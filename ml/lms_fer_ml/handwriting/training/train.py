"""Training a handwriting model of any kind, from files to weights and a manifest."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import nn

from lms_fer_ml.errors import InputError
from lms_fer_ml.handwriting import latex, networks
from lms_fer_ml.handwriting.kinds import CHARACTER_MODELS, LINE, MATH
from lms_fer_ml.handwriting.networks.encoders import VARIANTS
from lms_fer_ml.handwriting.preprocessing.normalization import SYMBOL_HEIGHT
from lms_fer_ml.handwriting.training import glyphs, samples
from lms_fer_ml.handwriting.training.characters import CharacterTask
from lms_fer_ml.handwriting.training.formula_generator import FormulaGenerator
from lms_fer_ml.handwriting.training.formula_layout import SymbolBank, build_symbol_bank
from lms_fer_ml.handwriting.training.formula_stream import SyntheticFormulaTask
from lms_fer_ml.handwriting.training.formulas import FormulaTask
from lms_fer_ml.handwriting.training.line_renderer import LineRenderer
from lms_fer_ml.handwriting.training.lines import LineTask
from lms_fer_ml.manifest import WEIGHTS_FILE, Manifest
from lms_fer_ml.registry import hash_files
from lms_fer_ml.training import datasets, serialization
from lms_fer_ml.training.config import TrainingConfig
from lms_fer_ml.training.trainer import Hyperparameters, Task, Trainer, get_training_device

DEFAULT_HYPERPARAMETERS = {
    MATH: Hyperparameters(epochs=36, batch_size=24, learning_rate=0.004, muon_from=2),
    LINE: Hyperparameters(epochs=16, batch_size=32, learning_rate=0.004, muon_from=2),
    **dict.fromkeys(
        CHARACTER_MODELS, Hyperparameters(epochs=6, batch_size=96, learning_rate=0.004, muon_from=2)
    ),
}
FINE_TUNING_LR_MULTIPLIER = 0.25
DEFAULT_MATH_VARIANT = "wap"
VALIDATION_FRACTIONS = {MATH: 0.05, LINE: 0.1, **dict.fromkeys(CHARACTER_MODELS, 0.05)}
# Labels that precede the alphabet: LaTeX's structure tokens, and CTC's blank.
RESERVED_LABELS = {MATH: latex.STRUCTURE_TOKENS, LINE: ("",), **dict.fromkeys(CHARACTER_MODELS, ())}
INPUT_DESCRIPTIONS = {
    MATH: f"Ink from 0 to 1, levelled, with symbols about {SYMBOL_HEIGHT} pixels high",
    LINE: "Ink from 0 to 1, levelled, 32 pixels high",
    **dict.fromkeys(CHARACTER_MODELS, "Ink from 0 to 1, centred in 48 × 48 pixels"),
}


def train_model(
    kind: str,
    config: TrainingConfig,
    variant: str | None = None,
    line_renderer: LineRenderer | None = None,
    symbols_path: Path | None = None,
) -> Manifest:
    """Train or fine-tune a model of `kind`, save it, and return its manifest.

    `line_renderer` adds rendered lines to the data, and `symbols_path` adds synthetic formulas.
    """
    device = get_training_device(config.device)
    initial_manifest = config.read_initial_manifest(kind)
    variant = resolve_variant(kind, variant, initial_manifest)
    hyperparameters = resolve_hyperparameters(kind, config)
    training_examples, validation_examples = read_splits(kind, config)
    training_samples = samples.preprocess_examples(training_examples, kind)
    validation_samples = samples.preprocess_examples(validation_examples, kind)
    rendered_symbols = line_renderer.alphabet if line_renderer else ()
    labels = build_vocabulary(kind, [*training_samples, *validation_samples], rendered_symbols)
    fingerprint = datasets.hash_examples([*training_examples, *validation_examples])
    fingerprint += variant + "".join(labels)

    torch.manual_seed(config.seed)
    model = networks.build_network(kind, len(labels), variant)
    if config.initial_weights:
        transfer_weights(model, labels, config.initial_weights)
        fingerprint += hash_files(config.initial_weights / WEIGHTS_FILE)
    task: Task
    if kind == LINE:
        task = LineTask(training_samples, validation_samples, labels, line_renderer)
    elif kind in CHARACTER_MODELS:
        task = CharacterTask(training_samples, validation_samples, labels)
    else:
        task = formula_task = FormulaTask(training_samples, validation_samples, labels, device)
        if symbols_path:
            symbol_bank = read_symbol_bank(symbols_path, validation_examples)
            formulas = (sample.tokens for sample in training_samples)
            generator = FormulaGenerator(formulas, symbol_bank, labels)
            task = SyntheticFormulaTask(formula_task, generator)
            fingerprint += hash_files(symbols_path)
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    trainer = Trainer(model, task, hyperparameters, fingerprint)
    trained_model = trainer.train_model(config.checkpoint_path)
    settings = {"variant": variant, **dataclasses.asdict(hyperparameters)}
    if kind == MATH:
        settings["symbol_height"] = SYMBOL_HEIGHT
    manifest = config.build_manifest(
        kind,
        labels,
        INPUT_DESCRIPTIONS[kind],
        settings=settings,
        metrics={
            "training_images": len(training_samples),
            "validation_images": len(validation_samples),
            "validation": trainer.get_final_metrics(),
        },
    )
    serialization.save_model(trained_model, manifest, config.output_directory)
    return manifest


def resolve_variant(kind: str, variant: str | None, initial_manifest: Manifest | None) -> str:
    if initial_manifest:
        return initial_manifest.settings["variant"]
    if variant and variant not in VARIANTS:
        raise InputError(f"variant is {variant!r}; expected one of {', '.join(VARIANTS)}.")
    return variant or (DEFAULT_MATH_VARIANT if kind == MATH else "")


def resolve_hyperparameters(kind: str, config: TrainingConfig) -> Hyperparameters:
    default_hyperparameters = DEFAULT_HYPERPARAMETERS[kind]
    if config.initial_weights:
        learning_rate = default_hyperparameters.learning_rate * FINE_TUNING_LR_MULTIPLIER
        default_hyperparameters = dataclasses.replace(
            default_hyperparameters, learning_rate=learning_rate
        )
    return config.resolve_hyperparameters(default_hyperparameters)


def read_splits(
    kind: str, config: TrainingConfig
) -> tuple[list[datasets.Example], list[datasets.Example]]:
    """Return the training examples and the validation examples."""
    examples = datasets.read_dataset(config.data_path)
    if config.validation_path:
        return examples, datasets.read_dataset(config.validation_path)
    return samples.split_by_writer(examples, kind, VALIDATION_FRACTIONS[kind], config.seed)


def read_symbol_bank(path: Path, validation_examples: Sequence[datasets.Example]) -> SymbolBank:
    """Read the Parquet file at `path`, excluding symbols extracted from `validation_examples`."""
    rows = glyphs.read_symbol_rows(path)
    validation_names = {example.columns.get("name") for example in validation_examples}
    return build_symbol_bank([row for row in rows if row["name"] not in validation_names])


def build_vocabulary(
    kind: str, dataset: Sequence[samples.Sample], extra_tokens: Iterable[str] = ()
) -> list[str]:
    alphabet = {token for sample in dataset for token in sample.tokens}.union(extra_tokens)
    return [*RESERVED_LABELS[kind], *sorted(alphabet.difference(RESERVED_LABELS[kind]))]


def transfer_weights(model: nn.Module, labels: list[str], source_directory: Path) -> None:
    """Copy weights from `source_directory` to `model`, except the rows of new `labels`."""
    source_manifest = Manifest.from_directory(source_directory)
    source_model = networks.build_network(
        source_manifest.name, len(source_manifest.labels), source_manifest.settings["variant"]
    )
    source_state = serialization.load_weights(source_model, source_directory).state_dict()
    shared_labels = [label for label in labels if label in source_manifest.labels]
    target_indices = [labels.index(label) for label in shared_labels]
    source_indices = [source_manifest.labels.index(label) for label in shared_labels]
    for parameter_name, tensor in model.state_dict().items():
        if parameter_name.startswith(model.class_parameter_prefixes):  # type: ignore[arg-type]
            tensor[target_indices] = source_state[parameter_name][source_indices]
        else:
            tensor.copy_(source_state[parameter_name])

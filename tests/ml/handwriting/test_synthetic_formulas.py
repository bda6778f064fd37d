import itertools
import string
from random import Random

import numpy as np
import pyarrow
import pytest
import torch
from hypothesis import given, strategies
from pyarrow import parquet

from lms_fer_ml.errors import InputError
from lms_fer_ml.handwriting import latex
from lms_fer_ml.handwriting.networks.wap import WAP
from lms_fer_ml.handwriting.training import formula_stream, train
from lms_fer_ml.handwriting.training.formula_generator import FormulaGenerator, parse_tokens
from lms_fer_ml.handwriting.training.formula_layout import FormulaTypesetter
from lms_fer_ml.handwriting.training.formulas import PADDING_TARGET, FormulaTask
from lms_fer_ml.handwriting.training.samples import Sample
from lms_fer_ml.training.datasets import Example

RECTANGLE_STROKES = [bytes([0, 0, 60, 0, 60, 120, 0, 120, 0, 0])]
ALPHABET = [*string.digits, *"+-=,.xy"]
SYMBOL_BANK = {token: [RECTANGLE_STROKES] for token in ALPHABET}
LABELS = [*latex.STRUCTURE_TOKENS, *ALPHABET]
FORMULAS = [
    tuple(latex.tokenize_latex(formula))
    for formula in (r"x^2+y_1=3", r"\frac{1}{x+2}", r"\sqrt[3]{x}-\sqrt{7}", r"\int x")
]
FORMULA_GENERATOR = FormulaGenerator(FORMULAS, SYMBOL_BANK, LABELS)
SEEDS = strategies.integers(0, 2**31)


def typeset_formula(formula, seed):
    nodes, _ = parse_tokens(iter(latex.tokenize_latex(formula)))
    return FormulaTypesetter(SYMBOL_BANK, Random(seed)).typeset_nodes(nodes)


@given(SEEDS)
def test_generated_formula_is_valid_latex_in_the_alphabet(seed):
    image, tokens = FORMULA_GENERATOR.generate_sample(Random(seed))
    assert tuple(latex.tokenize_latex(" ".join(tokens))) == tokens
    assert set(tokens) <= set(LABELS)
    assert 0 < image.max() < 1.001


@given(SEEDS)
def test_superscript_is_typeset_above_a_subscript(seed):
    _, superscript, subscript = typeset_formula("1^2_3", seed).strokes
    assert superscript[:, 1].mean() > subscript[:, 1].mean()


@given(SEEDS)
def test_fraction_bar_is_typeset_between_its_operands(seed):
    fraction_bar, numerator, denominator = typeset_formula(r"\frac{1}{2}", seed).strokes
    assert numerator[:, 1].mean() > fraction_bar[:, 1].mean() > denominator[:, 1].mean()


def test_generator_names_the_required_symbols_that_are_missing():
    with pytest.raises(InputError, match="need 7 in"):
        FormulaGenerator(FORMULAS, SYMBOL_BANK, set(LABELS) - {"7"})


def test_symbol_bank_leaves_out_symbols_of_validation_formulas(tmp_path):
    columns = {"label": ["1", "2"], "name": ["a", "b"], "strokes": [RECTANGLE_STROKES] * 2}
    parquet.write_table(pyarrow.table(columns), tmp_path / "symbols.parquet")
    validation_examples = [Example("row 1", b"", {"name": "b"})]
    assert train.read_symbol_bank(tmp_path / "symbols.parquet", validation_examples) == {
        "1": [RECTANGLE_STROKES]
    }


def test_stream_yields_terminated_targets_and_bucket_shapes_for_cuda():
    torch.manual_seed(0)
    samples = [FORMULA_GENERATOR.generate_sample(Random(seed)) for seed in range(4)]
    formula_task = FormulaTask(samples, [], LABELS)
    task = formula_stream.SyntheticFormulaTask(formula_task, FORMULA_GENERATOR)
    cpu_batches = list(task.make_batches(2))
    assert len(cpu_batches) == 2 * formula_stream.EPOCH_SIZE_MULTIPLIER
    stream = formula_stream.BatchStream(formula_task, FORMULA_GENERATOR, 4)
    bucket_batches = list(itertools.islice(stream.generate_bucket_batches(), 8))
    for images, _, targets in bucket_batches:
        assert (*images.shape[2:], targets.shape[1]) in {
            bucket[:3] for bucket in formula_stream.BUCKETS
        }
    for _, _, targets in [*cpu_batches, *bucket_batches]:
        for row in targets:
            assert LABELS[row[row != PADDING_TARGET][-1]] == latex.END


def test_decimal_points_are_written_on_the_baseline_and_raised():
    typesetter = FormulaTypesetter(SYMBOL_BANK, Random(0))
    heights = [typesetter.typeset_decimal_point().strokes[0][:, 1].mean() for _ in range(100)]
    assert np.median(heights) < 0.15
    assert max(heights) > 0.4


@given(SEEDS)
def test_decimal_point_is_a_stroke_width_from_both_digits(seed):
    left_digit, point, right_digit = typeset_formula("1.2", seed).strokes
    assert point[:, 0].min() - left_digit[:, 0].max() > 0.1
    assert right_digit[:, 0].min() - point[:, 0].max() > 0.1


@pytest.mark.parametrize("variant", ["wap-residual", "multiscale-large"])
@torch.no_grad()
def test_logits_are_invariant_to_padding(variant):
    torch.manual_seed(0)
    model = WAP(len(LABELS), variant).eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.bias.fill_(0.5)  # a nonzero bias exposes unmasked padding
    samples = [Sample(np.random.default_rng(0).random((30, 46), np.float32), ("x", "1"))]
    task = FormulaTask(samples, [], LABELS)
    unpadded_logits, padded_logits = (
        task.run_teacher_forcing(model, *task.collate_samples(samples, height, width, 3))[0]
        for height, width in ((32, 48), (64, 96))
    )
    torch.testing.assert_close(padded_logits, unpadded_logits, atol=1e-5, rtol=0)

import numpy as np
import pytest
import torch
from torch.nn import functional

from lms_fer_ml.handwriting import latex
from lms_fer_ml.handwriting.networks.cosine import CosineConv2d
from lms_fer_ml.handwriting.networks.encoders import FEATURE_CHANNELS, THESIS_VARIANTS, VARIANTS
from lms_fer_ml.handwriting.networks.wap import WAP
from lms_fer_ml.handwriting.preprocessing import foreground, normalization
from lms_fer_ml.handwriting.training.formulas import FormulaTask
from lms_fer_ml.handwriting.training.samples import Sample
from lms_fer_ml.handwriting.training.train import build_vocabulary
from tests.support.handwriting_samples import (
    FOUR_STROKES,
    PLUS_STROKES,
    X_PLUS_4_STROKES,
    X_STROKES,
    render_strokes,
)

# The stride of each feature map, coarse to fine, in the thesis's eight variants.
EXPECTED_STRIDES = {
    "wap": [8],
    "multiscale": [16, 8],
    "wap-if-5b": [16],
    "wap-if-4d": [8],
    "wap-if-3b": [4],
    "multiscale-if-5b+4d": [16, 8],
    "multiscale-if-5b+3b": [16, 4],
    "multiscale-if-4d+3b": [8, 4],
}


@pytest.mark.parametrize("variant", sorted({*THESIS_VARIANTS, *EXPECTED_STRIDES}))
@torch.no_grad()
def test_encoder_variant_outputs_feature_maps_at_expected_strides(variant):
    feature_maps = VARIANTS[variant]().eval()(torch.rand(2, 1, 32, 64))
    expected_shapes = [
        (2, FEATURE_CHANNELS, 32 // stride, 64 // stride) for stride in EXPECTED_STRIDES[variant]
    ]
    assert [feature_map.shape for feature_map in feature_maps] == expected_shapes


@pytest.mark.parametrize("variant", [name for name in EXPECTED_STRIDES if "-if-" in name])
def test_fusion_encoder_finest_map_depends_on_every_level(variant):
    torch.manual_seed(0)
    encoder = VARIANTS[variant]()
    encoder(torch.rand(2, 1, 32, 64))[-1].sum().backward()
    for level in ("3b", "4d", "5b"):
        assert all(parameter.grad.any() for parameter in encoder.stages[level].parameters())


@pytest.mark.slow
@pytest.mark.parametrize("variant", THESIS_VARIANTS)
def test_math_variant_overfits_four_formulas(variant):
    strokes_by_formula = {
        "x+4": X_PLUS_4_STROKES,
        "+4": PLUS_STROKES + FOUR_STROKES,
        "x": X_STROKES,
        "4": FOUR_STROKES,
    }
    samples = [
        Sample(
            normalization.normalize_formula(foreground.extract_foreground(render_strokes(strokes))),
            tuple(latex.tokenize_latex(formula)),
        )
        for formula, strokes in strokes_by_formula.items()
    ]
    labels = build_vocabulary("math", samples)
    task = FormulaTask(samples, samples, labels)
    torch.manual_seed(0)
    model = WAP(len(labels), variant)
    optimizer = torch.optim.Adam(model.parameters(), 0.002, fused=True)
    images, masks, targets = task.collate_on_device(samples)
    for _ in range(25):
        optimizer.zero_grad()
        logits, _ = task.run_teacher_forcing(model, images, masks, targets)
        functional.cross_entropy(logits.transpose(1, 2), targets).backward()
        optimizer.step()
    assert ((logits.argmax(2) == targets) | (targets < 0)).all()
    task.compute_loss(model, task.make_batches(4)[0]).backward()
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize(
    "options", [{}, {"stride": 2, "padding": 1}, {"groups": 2, "dilation": 2, "padding": 2}]
)
def test_cosine_conv_outputs_cosine_similarity_of_patch_and_kernel(options):
    torch.manual_seed(0)
    layer = CosineConv2d(4, 6, 3, bias=False, **options)
    images = torch.randn(2, 4, 7, 8)
    group_count = options.get("groups", 1)
    unfold_options = {name: value for name, value in options.items() if name != "groups"}
    patches = functional.unfold(images, 3, **unfold_options).unflatten(1, (group_count, 1, -1))
    kernels = layer.weight.view(group_count, 6 // group_count, -1, 1)
    expected_outputs = functional.cosine_similarity(patches, kernels, dim=3).flatten(1, 2)
    torch.testing.assert_close(layer(images).flatten(2), expected_outputs)
    torch.testing.assert_close(layer(images * 0.3), layer(images))
    assert layer(images).shape == torch.nn.Conv2d(4, 6, 3, **options)(images).shape


def test_cosine_conv_on_zero_input_outputs_zero_with_finite_gradients():
    layer = CosineConv2d(1, 2, 3, bias=False)
    images = torch.zeros(1, 1, 5, 5, requires_grad=True)
    outputs = layer(images)
    outputs.sum().backward()
    assert not outputs.any()
    assert np.isfinite([images.grad.sum(), layer.weight.grad.sum()]).all()


def test_cosine_conv_gradients_match_finite_differences():
    torch.manual_seed(0)
    layer = CosineConv2d(2, 2, 3, padding=1).double()
    images = torch.randn(1, 2, 4, 4, dtype=torch.float64, requires_grad=True)

    def apply_layer(images, weight):
        return torch.func.functional_call(layer, {"weight": weight}, images)

    assert torch.autograd.gradcheck(apply_layer, (images, layer.weight))

"""Muon (Jordan et al., 2024) for convolution kernels, in single precision.

torch.optim.Muon supports only 2-D tensors and computes in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEP_COUNT = 4
MOMENTUM = 0.9


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Orthogonalize `matrices` by Newton-Schulz iteration, which preserves all-zero rows."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize_matrices(matrices.mT).mT
    linear_coefficient, cubic_coefficient, quintic_coefficient = NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(NEWTON_SCHULZ_STEP_COUNT):
        gram_matrices = matrices @ matrices.mT
        polynomial = torch.baddbmm(
            gram_matrices,
            gram_matrices,
            gram_matrices,
            beta=cubic_coefficient,
            alpha=quintic_coefficient,
        )
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear_coefficient)
    return matrices


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels_by_row_count = defaultdict(list)
            for kernel in group["params"]:
                kernels_by_row_count[len(kernel)].append(kernel)
            for kernels in kernels_by_row_count.values():
                self.update_kernels(kernels, group["lr"], group["weight_decay"])

    def update_kernels(self, kernels: list[Tensor], lr: Tensor, weight_decay: float) -> None:
        """Apply one Muon step to `kernels`, which must have equal row counts, as a padded batch."""
        for kernel in kernels:
            if "momentum" not in self.state[kernel]:
                self.state[kernel]["momentum"] = torch.zeros_like(kernel)
        momenta = [self.state[kernel]["momentum"] for kernel in kernels]
        gradients = [kernel.grad for kernel in kernels if kernel.grad is not None]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        directions = torch._foreach_lerp(gradients, momenta, MOMENTUM)
        batch = pad_sequence([direction.flatten(1).T for direction in directions], batch_first=True)
        updates = orthogonalize_matrices(batch) * lr
        torch._foreach_mul_(kernels, 1 - lr * weight_decay)
        for kernel, update in zip(kernels, updates, strict=True):
            column_count = kernel[0].numel()
            # Match the RMS of an AdamW update, so that Muon and AdamW can share `lr`.
            scale = 0.2 * max(len(kernel), column_count) ** 0.5
            kernel.sub_(update[:column_count].T.reshape(kernel.shape), alpha=scale)

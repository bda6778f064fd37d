"""CUDA graph capture and replay of a training step, to reduce kernel launch overhead."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

import torch
from torch import Tensor

# Warm-up steps per input shape. They allocate the optimizer state and cuDNN plans, which must not
# be allocated during graph capture.
EAGER_STEP_COUNT = 2


class CapturedStep(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    loss: Tensor


class GraphedStep:
    """Calls `run_step`, with one captured graph for each combination of input shapes.

    `run_step` must not synchronize with the host, nor copy from it.
    """

    def __init__(self, run_step: Callable[..., Tensor]) -> None:
        self.run_step = run_step
        self.stream = torch.cuda.Stream()
        self.call_counts: Counter[Hashable] = Counter()
        self.captured_steps: dict[Hashable, CapturedStep] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple(tensor.shape for tensor in inputs)
        self.call_counts[shapes] += 1
        if self.call_counts[shapes] <= EAGER_STEP_COUNT:
            return self.run_eagerly([tensor.cuda() for tensor in inputs])
        if shapes not in self.captured_steps:
            self.captured_steps[shapes] = self.capture_step(inputs)
        step = self.captured_steps[shapes]
        for static_input, tensor in zip(step.inputs, inputs, strict=True):
            static_input.copy_(tensor, non_blocking=True)
        step.graph.replay()
        return step.loss

    def run_eagerly(self, inputs: list[Tensor]) -> Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = self.run_step(*inputs)
        torch.cuda.current_stream().wait_stream(self.stream)
        return loss

    def capture_step(self, inputs: tuple[Tensor, ...]) -> CapturedStep:
        static_inputs = [tensor.cuda().clone() for tensor in inputs]
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
            loss = self.run_step(*static_inputs)
        return CapturedStep(graph, static_inputs, loss)

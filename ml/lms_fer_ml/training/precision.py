import torch
from torch import Tensor


def use_mixed_precision(inputs: Tensor) -> torch.autocast:
    """Return a bfloat16 autocast context, which is disabled unless `inputs` is a CUDA tensor."""
    # A CUDA graph cannot capture the autocast weight cache.
    return torch.autocast("cuda", torch.bfloat16, enabled=inputs.is_cuda, cache_enabled=False)

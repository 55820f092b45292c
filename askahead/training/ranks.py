"""What the processes of one training run do together. A lone process is rank 0 of 1."""

import torch
import torch.distributed as dist
from torch import Tensor


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def mine() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def is_first() -> bool:
    """Whether this is the one rank that writes the results."""
    return mine() == 0


def summed(tensor: Tensor) -> Tensor:
    """Over all ranks, each of which must call this."""
    if count() > 1:
        dist.all_reduce(tensor := tensor.detach().clone())
    return tensor


def batch_mean(total: Tensor, terms: Tensor | int) -> Tensor:
    """A rank's part in the whole batch's mean, such that the parts' average is that mean.

    Ranks hold unequal numbers of terms, so the average of their own means would be biased.
    """
    terms = torch.as_tensor(terms, device=total.device)
    if not torch.is_grad_enabled():  # each rank scores dev batches of its own
        return total / terms.clamp(min=1)
    return total * count() / summed(terms).clamp(min=1)

"""The pairs' GRU through `gru_sequence`, with each step's pairs laid out as an episode."""

import torch
from torch import Tensor

from twgq_kernels.backend import Backend
from twgq_kernels.gru import gru_sequence


def forward(
    x: Tensor, readout: Tensor, *weights: Tensor, reverse: bool, backend: Backend | None
) -> Tensor:
    """See `pair_gru`."""
    steps, agents, width = x.shape
    readers = torch.arange(agents, device=x.device)
    places = (agents - 2 - readers if reverse else readers)[:-1, None]
    # Selecting by a product keeps atomic sums out of the gradient.
    met = (places + (places >= readers))[..., None] == readers  # [N − 1, reader, other]
    theirs = (met.flatten(0, 1).to(x.dtype) @ x).view(steps, agents - 1, agents, width)
    pairs = torch.cat([x[:, None].expand_as(theirs), theirs], -1).flatten(0, 1)
    lengths = torch.full((steps,), agents - 1, device=x.device)
    scores = gru_sequence(pairs, lengths, *weights, backend=backend) @ readout
    return torch.einsum("sti,tij->sij", scores.view(steps, agents - 1, agents), met.float())

"""The GRU through PyTorch's own padded kernel, which is cuDNN's on a GPU."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def forward(x: Tensor, lengths: Sequence[int], *weights: Tensor) -> Tensor:
    """See `gru_sequence`. Runs in float32, since the state has the operands' dtype here."""
    episodes, longest = len(lengths), max(lengths)
    _, agents, inputs = x.shape
    width = weights[1].shape[1]
    time_major = np.concatenate([np.arange(n) * episodes + i for i, n in enumerate(lengths)])
    index = torch.from_numpy(time_major).to(x.device, non_blocking=True)
    padded = x.new_zeros(longest * episodes, agents, inputs, dtype=torch.float32)
    padded = padded.index_copy(0, index, x.float()).view(longest, episodes * agents, inputs)
    # cuDNN wants the four tensors side by side at the start of one buffer, and warns otherwise.
    pieces = torch.cat([w.flatten() for w in weights]).split([w.numel() for w in weights])
    states, _ = torch.gru(
        padded,
        padded.new_zeros(1, episodes * agents, width),
        [piece.view(w.shape) for piece, w in zip(pieces, weights, strict=True)],
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=torch.is_grad_enabled(),
        bidirectional=False,
        batch_first=False,
    )
    return states.reshape(-1, agents, width).index_select(0, index)

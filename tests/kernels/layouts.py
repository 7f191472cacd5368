"""Copies of a tensor in layouts that are not contiguous. What lies between the entries is junk."""

import torch


def _junk(tensor, *shape):
    return tensor.new_full(shape, torch.nan if tensor.is_floating_point() else 1)


def channel_slice(tensor):
    *outer, width = tensor.shape
    return _junk(tensor, *outer, 2 * width)[..., width:].copy_(tensor)


def misaligned_slice(tensor):
    *outer, width = tensor.shape
    return _junk(tensor, *outer, width + 3)[..., 1:-2].copy_(tensor)


def every_other(tensor):
    return _junk(tensor, 2 * len(tensor), *tensor.shape[1:])[::2].copy_(tensor)


def reversed_dimensions(tensor):
    order = tuple(reversed(range(tensor.dim())))
    return tensor.permute(order).contiguous().permute(order)


LAYOUTS = [channel_slice, misaligned_slice, every_other, reversed_dimensions]

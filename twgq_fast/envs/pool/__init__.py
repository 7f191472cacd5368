"""Environments in worker processes, behind the batched interface."""

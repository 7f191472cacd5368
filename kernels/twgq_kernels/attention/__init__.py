"""Attention within teams, and over each agent's past."""

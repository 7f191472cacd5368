"""The monotonic two-layer mixing network, whose weights differ from row to row."""

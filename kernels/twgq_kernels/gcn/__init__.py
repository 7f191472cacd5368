"""The graph convolution over a clipped, weighted adjacency matrix."""

"""The causal dilated temporal convolution, over whole episodes or one step at a time."""

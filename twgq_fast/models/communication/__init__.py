"""The communication modules that the paper compares with. docs/methods.md defines them."""

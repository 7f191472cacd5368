"""The widths and precisions under test: each is compared with the reference, and is compiled."""

DEFAULT_WIDTH = 64
PRECISIONS = ["bfloat16", "tf32", "float32"]
OTHER_WIDTHS = [
    (16, "float16"),
    (32, "float32"),
    (50, "bfloat16"),
    (128, "bfloat16"),
    (200, "float32"),
    (256, "bfloat16"),
    (256, "tf32"),
]
WIDTHS = [(DEFAULT_WIDTH, precision) for precision in PRECISIONS] + OTHER_WIDTHS

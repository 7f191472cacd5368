"""Single environments from other packages, each behind the interface that a worker drives."""

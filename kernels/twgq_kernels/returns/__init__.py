"""λ-returns over packed episodes."""

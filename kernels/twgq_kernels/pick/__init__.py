"""The value of each row's best allowed choice."""

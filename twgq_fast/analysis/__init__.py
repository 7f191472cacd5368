"""Looking at what runs have learned: their curves, and their battles."""

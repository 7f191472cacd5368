# Eighteen short runs. docs/sweeps.md has the format.
maps: [3m, 2s3z]
methods:
  - twgq
  - qmix
  - uniform weights: {algo: twgq, temporal: uniform}
seeds: 3
settings: {steps: 300_000}

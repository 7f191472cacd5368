maps: MMM2
methods:
  - twgq
  - qmix
  - Uniform weights: {temporal: uniform}
seeds: [1, 2]
settings: {preset: fast, steps: 2_000_000}

maps: MMM2
methods:
  - twgq
  - qmix
  - Uniform weights: {temporal: uniform}
seeds: [0]
settings: {preset: fast, steps: 2_000_000}

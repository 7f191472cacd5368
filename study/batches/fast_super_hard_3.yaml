maps: [6h_vs_8z, 3s5z_vs_3s6z]
methods: [twgq, qmix]
seeds: [0]
settings: {preset: fast, steps: 2_000_000}

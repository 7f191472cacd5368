maps: 27m_vs_30m
methods: [twgq, qmix]
seeds: [0]
settings: {preset: fast, steps: 750_000}

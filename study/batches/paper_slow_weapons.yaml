# The paper's settings, for a tenth of its steps.
maps: [1m2h_vs_8m, nuke_vs_cannon]
methods: [twgq, qmix]
seeds: 5
settings: {preset: paper, steps: 200_000}

# Figure 2 on SMAC's maps. The best TWG-Q run on MMM2 gives Figure 4.
maps: [MMM2, 27m_vs_30m, 6h_vs_8z, 3s5z_vs_3s6z]
methods: [twgq, qmix, qplex, commnet, dgn, dicg, g2anet]
seeds: 5
settings: {preset: paper}

# Figure 2 on the paper's own two maps, and the ablations of Figure 3.
maps: [1m2h_vs_8m, nuke_vs_cannon]
methods:
  - twgq # the convolution, with a field of 16
  - qmix
  - qplex
  - commnet
  - dgn
  - dicg
  - g2anet
  - GRU weights: {temporal: gru}
  - Attention weights: {temporal: attention}
  - Current-step weights: {temporal: current} # not in the paper
  - Uniform weights: {temporal: uniform} # not in the paper
  - Field of 4: {receptive_field: 4}
  - Field of 8: {receptive_field: 8}
  - Field of 32: {receptive_field: 32}
seeds: 5
settings: {preset: paper}

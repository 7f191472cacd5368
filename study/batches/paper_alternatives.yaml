# One change at a time where TWG-Q did worst, on seeds that no comparison reports.
# QMIX gets each change that applies to it.
maps: 1m2h_vs_8m
methods:
  - twgq
  - qmix
  - TWG-Q with TD(0.6): {td_lambda: 0.6}
  - QMIX with TD(0.6): {algo: qmix, td_lambda: 0.6}
  - TWG-Q at half the rate: {learning_rate: 2.5e-4}
  - QMIX at half the rate: {algo: qmix, learning_rate: 2.5e-4}
  - TWG-Q on living agents: {graph_agents: living}
  - TWG-Q symmetric: {symmetric: true}
seeds: [101, 102]
settings: {preset: paper, steps: 200_000}

# Every method and ablation on 3m, each until 256 episodes confirm a win rate of 85%.
maps: 3m
seeds: 1
settings: {stop_at_win_rate: 0.85, steps: 1e6}
methods:
  - twgq
  - qmix
  - vdn
  - iql
  - qplex
  - commnet
  - dgn
  - dicg
  - g2anet
  - gru: {algo: twgq, temporal: gru}
  - attention: {algo: twgq, temporal: attention}
  - current: {algo: twgq, temporal: current}
  - uniform: {algo: twgq, temporal: uniform}
  - field 4: {algo: twgq, receptive_field: 4}
  - field 8: {algo: twgq, receptive_field: 8}
  - field 32: {algo: twgq, receptive_field: 32}
  - living: {algo: twgq, graph_agents: living}
  - visible: {algo: twgq, graph_agents: visible}
  - symmetric: {algo: twgq, symmetric: true}

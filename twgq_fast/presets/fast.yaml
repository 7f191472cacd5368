# Tuned for wall-clock time to a win rate.
optimizer: adam
learning_rate: 0.001
td_lambda: 0.6
updates_per_episode: 0.5

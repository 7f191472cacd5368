# Tuned for wall-clock time to a win rate: each step is replayed 4 times rather than 32, and
# returns travel further per update.
num_envs: 64
optimizer: adam
learning_rate: 0.0007
td_lambda: 0.6
batch_size: 16
replay_episodes: 2000
updates_per_episode: 0.25
target_update_episodes: 100

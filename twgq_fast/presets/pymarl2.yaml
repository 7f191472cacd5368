# The fine-tuned QMIX settings of hijkzzz/pymarl2.
steps: 10_050_000
num_envs: 8
optimizer: adam
learning_rate: 0.001
loss_scale: 0.5
td_lambda: 0.6
batch_size: 128
updates_per_episode: 0.125
epsilon_steps: 100_000

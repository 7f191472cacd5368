terrain: open
episode_limit: 150
allies:
  - {unit: stalker, count: 3, at: [9, 16]}
enemies:
  - {unit: zealot, count: 3, at: [23, 16]}
enemy_goal: [9, 16]

terrain: lane
episode_limit: 150
allies:
  - {unit: marine, count: 25, at: [9, 16]}
enemies:
  - {unit: marine, count: 25, at: [23, 16]}
enemy_goal: [9, 16]

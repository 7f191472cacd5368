terrain: lane
episode_limit: 120
allies:
  - {unit: marine, count: 8, at: [9, 16]}
enemies:
  - {unit: marine, count: 9, at: [23, 16]}
enemy_goal: [9, 16]

terrain: lane
episode_limit: 70
allies:
  - {unit: marine, count: 5, at: [9, 16]}
enemies:
  - {unit: marine, count: 6, at: [23, 16]}
enemy_goal: [9, 16]

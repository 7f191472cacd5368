terrain: lane
episode_limit: 60
allies:
  - {unit: marine, count: 3, at: [9, 16]}
enemies:
  - {unit: marine, count: 3, at: [23, 16]}
enemy_goal: [9, 16]

terrain: lane
episode_limit: 180
allies:
  - {unit: marine, count: 27, at: [9, 16]}
enemies:
  - {unit: marine, count: 30, at: [23, 16]}
enemy_goal: [9, 16]

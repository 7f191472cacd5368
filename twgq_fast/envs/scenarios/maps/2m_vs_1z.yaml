terrain: octagon
episode_limit: 150
allies:
  - {unit: marine, count: 1, at: [13, 12]}
  - {unit: marine, count: 1, at: [19, 12]}
enemies:
  - {unit: zealot, count: 1, at: [16, 19]}
enemy_goal: {between: [[13, 12], [19, 12]]}

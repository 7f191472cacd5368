terrain: corridor
episode_limit: 400
allies:
  - {unit: zealot, count: 6, at: [19.04, 19.12]}
enemies:
  - {unit: zergling, count: 24, at: [27.91, 28.24]}
enemy_goal: [4.47, 4.33]

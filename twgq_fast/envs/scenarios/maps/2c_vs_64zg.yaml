terrain: plateau
episode_limit: 400
allies:
  - {unit: colossus, count: 2, at: [16, 16]}
enemies:
  - {unit: zergling, count: 64, at: [16, 9]}
enemy_goal: allies

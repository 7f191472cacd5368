terrain: octagon
episode_limit: 200
allies:
  - {unit: zergling, count: 20, at: [16, 11]}
  - {unit: baneling, count: 4, at: [16, 8]}
enemies:
  - {unit: zergling, count: 20, at: [16, 21]}
  - {unit: baneling, count: 4, at: [16, 24]}
enemy_goal: [16, 8]
ally_types: [baneling, zergling]
enemy_types: [baneling, zergling]

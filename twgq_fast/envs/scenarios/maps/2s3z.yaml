terrain: lane
episode_limit: 120
allies:
  - {unit: stalker, count: 2, at: [9, 16]}
  - {unit: zealot, count: 3, at: [9, 16]}
enemies:
  - {unit: stalker, count: 2, at: [23, 16]}
  - {unit: zealot, count: 3, at: [23, 16]}
enemy_goal: [9, 16]
ally_types: [stalker, zealot]
enemy_types: [zealot, stalker]  # SMAC numbers the two sides differently

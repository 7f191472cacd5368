terrain: lane
episode_limit: 150
allies:
  - {unit: stalker, count: 3, at: [9, 16]}
  - {unit: zealot, count: 5, at: [9, 16]}
enemies:
  - {unit: stalker, count: 3, at: [23, 16]}
  - {unit: zealot, count: 5, at: [23, 16]}
enemy_goal: [9, 16]
ally_types: [stalker, zealot]
enemy_types: [zealot, stalker]  # SMAC numbers the two sides differently

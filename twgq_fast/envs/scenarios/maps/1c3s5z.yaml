terrain: lane
episode_limit: 180
allies:
  - {unit: colossus, count: 1, at: [9, 16]}
  - {unit: stalker, count: 3, at: [9, 16]}
  - {unit: zealot, count: 5, at: [9, 16]}
enemies:
  - {unit: colossus, count: 1, at: [23, 16]}
  - {unit: stalker, count: 3, at: [23, 16]}
  - {unit: zealot, count: 5, at: [23, 16]}
enemy_goal: [9, 16]
ally_types: [colossus, stalker, zealot]
enemy_types: [colossus, stalker, zealot]

description: >-
  A reconstruction of the paper's map. A marauder and two hellions, which hit hard but only every
  3 s, against eight marines.
reconstruction: true
terrain: open
episode_limit: 150
units:
  hellion:
    like: hellion
    weapon: {damage: 32, period: 3, cooldown_scale: 48}
allies:
  - {unit: marauder, count: 1, at: [9, 16]}
  - {unit: hellion, count: 2, at: [9, 16]}
enemies:
  - {unit: marine, count: 8, at: [23, 16]}
enemy_goal: allies
ally_types: [marauder, hellion]
enemy_types: [marine]

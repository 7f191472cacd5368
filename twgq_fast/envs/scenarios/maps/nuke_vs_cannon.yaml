description: >-
  A reconstruction of the paper's map. Ghosts, whose nukes do area damage every 6 s, against
  battlecruisers, whose cannon must charge while its target stays in range.
reconstruction: true
terrain: open
episode_limit: 150
units:
  ghost:
    like: ghost
    weapon:
      damage: 100
      bonus: 0
      period: 6
      delay: 1
      splash: {shape: circle, radius: 2}
      cooldown_scale: 96
  battlecruiser:
    hp: 550
    armour: 3
    radius: 1.25
    speed: 1.4062
    acceleration: 1
    layer: air
    attributes: [armoured, mechanical, massive]
    weapon:
      damage: 50
      range: 6
      range_slop: 0
      hits: [ground, air]
      period: 4
      wind_up: 3
      cooldown_scale: 64
allies:
  - {unit: ghost, count: 3, at: [9, 16]}
enemies:
  - {unit: battlecruiser, count: 4, at: [23, 16]}
enemy_goal: allies

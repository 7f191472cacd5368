# StarCraft II's Wings of Liberty values, which SMAC's maps use; backswings and acceleration are
# estimates. Distances are in cells and times in normal-speed game seconds, two steps to a second.

marine:
  hp: 45
  radius: 0.375
  speed: 2.25
  attributes: [light, biological]
  weapon:
    damage: 6
    range: 5
    hits: [ground, air]
    period: 0.8608
    wind_up: 0.05
    backswing: 0.75
    cooldown_scale: 15

marauder:
  hp: 125
  armour: 1
  radius: 0.5625
  speed: 2.25
  attributes: [armoured, biological]
  weapon:
    damage: 10
    bonus: 10
    bonus_against: [armoured]
    range: 6
    hits: [ground]
    period: 1.5
    missile_speed: 20
    cooldown_scale: 25

medivac:
  hp: 150
  armour: 1
  radius: 0.75
  speed: 2.75
  acceleration: 2.25
  layer: air
  attributes: [armoured, mechanical]
  healing:
    rate: 9
    range: 4
    heals: [biological]
    energy_per_hp: 0.33
    start_energy: 50
    max_energy: 200
    energy_regen: 0.5625

stalker:
  hp: 80
  shield: 80
  armour: 1
  radius: 0.625
  speed: 2.9531
  attributes: [armoured, mechanical]
  weapon:
    damage: 10
    bonus: 4
    bonus_against: [armoured]
    range: 6
    hits: [ground, air]
    period: 1.44
    wind_up: 0.167
    backswing: 0.5
    missile_speed: 18.75
    cooldown_scale: 35

zealot:
  hp: 100
  shield: 50
  armour: 1
  radius: 0.5
  speed: 2.25
  attributes: [light, biological]
  weapon:
    damage: 8
    strikes: 2
    strike_gap: 0.28
    range: 0.1
    hits: [ground]
    period: 1.2
    cooldown_scale: 22

hydralisk:
  hp: 80
  hp_regen: 0.2734
  radius: 0.625
  speed: 2.25
  attributes: [light, biological]
  weapon:
    damage: 12
    range: 5
    hits: [ground, air]
    period: 0.83
    wind_up: 0.208
    backswing: 0.5
    missile_speed: 40
    cooldown_scale: 10

# StarCraft II's Wings of Liberty values, which SMAC's maps use. Distances are in cells and times in
# normal-speed game seconds, two steps to a second.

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
  inner_radius: 0.375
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
  acceleration: 2.3125
  layer: air
  attributes: [armoured, mechanical]
  healing:
    rate: 9
    range: 4
    scan_range: 6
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
  inner_radius: 0.5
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
  inner_radius: 0.375
  speed: 2.25
  attributes: [light, biological]
  weapon:
    damage: 8
    strikes: 2
    strike_gap: 0.28
    range: 0.1
    hits: [ground]
    period: 1.2
    backswing: 0.5
    cooldown_scale: 22

hydralisk:
  hp: 80
  hp_regen: 0.2734
  radius: 0.625
  inner_radius: 0.375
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

colossus:
  hp: 200
  shield: 150
  armour: 1
  radius: 1
  inner_radius: 0.5625
  speed: 2.25
  layer: tall
  attributes: [armoured, mechanical, massive]
  weapon:
    damage: 20
    strikes: 2
    range: 6
    range_slop: 0
    hits: [ground]
    period: 2.2
    wind_up: 0.0832
    backswing: 0.5
    delay: 0.5 # the beams take from 0.25 to 0.72 s to do their harm
    splash: {shape: sweep, radius: 0.15, length: 2.5}
    cooldown_scale: 24

zergling:
  hp: 35
  hp_regen: 0.2734
  radius: 0.375
  speed: 2.9531
  attributes: [light, biological]
  weapon:
    damage: 5
    range: 0.1
    hits: [ground]
    period: 0.696
    wind_up: 0.167
    backswing: 0.5
    cooldown_scale: 11

baneling:
  hp: 30
  hp_regen: 0.2734
  radius: 0.375
  speed: 2.5
  attributes: [biological]
  weapon:
    damage: 20 # the game's separate 80 against structures is left out
    bonus: 15
    bonus_against: [light]
    range: 0.25
    hits: [ground]
    period: 0.833
    splash: {shape: burst, radius: 2.2}
    cooldown_scale: 1

spine_crawler:
  hp: 300
  armour: 2
  hp_regen: 0.2734
  radius: 0.875
  speed: 0
  turn_rate: 360
  attributes: [armoured, biological, structure]
  weapon:
    damage: 25
    bonus: 5
    bonus_against: [armoured]
    range: 7
    range_slop: 0
    hits: [ground]
    period: 1.6
    wind_up: 0.3332
    missile_speed: 30
    cooldown_scale: 15

hellion:
  hp: 90
  radius: 0.625
  inner_radius: 0.5
  speed: 4.25
  turn_rate: 720
  attributes: [light, mechanical]
  weapon:
    damage: 8
    bonus: 6
    bonus_against: [light]
    range: 5
    hits: [ground]
    period: 2.5
    wind_up: 0.25
    backswing: 0.75
    splash: {shape: line, radius: 0.15, length: 6}
    cooldown_scale: 40

ghost:
  hp: 100
  radius: 0.375
  speed: 2.25
  attributes: [biological]
  weapon:
    damage: 10
    bonus: 10
    bonus_against: [light]
    range: 6
    hits: [ground, air]
    period: 1.5
    wind_up: 0.083
    backswing: 1.167
    cooldown_scale: 25

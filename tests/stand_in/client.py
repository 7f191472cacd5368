"""A PyMARL-style environment on bare pysc2, to drive the stand-in where smac is absent."""

from dataclasses import replace

import numpy as np
from s2clientprotocol import sc2api_pb2 as api

from tests.stand_in import battle as b
from twgq_fast._sim import Simulator
from twgq_fast.envs.features import obs_blocks, state_blocks
from twgq_fast.envs.games.pymarl import PymarlGame
from twgq_fast.envs.games.sc2_install import find_map_file
from twgq_fast.envs.games.sc2_process import GameProcess
from twgq_fast.envs.layout import lay_out
from twgq_fast.envs.scenario import find_map, load_scenario


def open_bare(map_name, options, seed):
    """Takes the place of `open_smac`, on the simulator's maps."""
    env = BareEnv(map_name, seed, **options)
    game = PymarlGame(env, env.map_name, bounded=True, timeout_is_terminal=True)
    game.spec = replace(game.spec, **env.places())
    game.describe, game.replay = env.process.describe, env.process.replay
    return game


class BareEnv:
    """Gives SMAC's features and rewards. A simulator that never steps encodes the game's units."""

    def __init__(self, map_name="3m", seed=0):
        self.map_name, self._seed = find_map(map_name), seed % 2**32
        self.process = GameProcess()
        self._map_path = find_map_file("smac", self.map_name)
        self._layout = lay_out(load_scenario(map_name))
        self._kinds = b.owners_and_types(self._layout)
        self._encoder = Simulator(self._layout, 1, 0, 1)
        self._encoder.reset()
        self._n = self._encoder.n_agents

    def get_env_info(self):
        return {
            "n_agents": self._n,
            "n_actions": self._encoder.n_actions,
            "obs_shape": self._encoder.obs_dim,
            "state_shape": self._encoder.state_dim,
            "episode_limit": self._layout.episode_limit,
        }

    def places(self):
        """Where the team's features lie, which `open_smac` learns from SMAC's own records."""
        obs, state = obs_blocks(self._layout), state_blocks(self._layout, self._encoder.n_actions)
        return {
            "health_at": obs.start("own"),
            "teammates_at": obs.start("teammate_0"),
            "teammate_dim": len(obs.groups["teammate_0"]),
            "ally_state_dim": len(state.groups["ally_0"]),
        }

    def reset(self):
        with self.process.watching():
            if game := self.process.controller:
                game.debug([{"kill_unit": {"tag": self._tags}}])
                game.step(2)
            else:
                game = self._launch()
            units = game.observe().observation.raw_data.units
        self._tags = [unit.tag for unit in units]
        self._table = np.zeros((len(units), 8), np.float32)
        self._steps = 0
        self._see(units, -1)
        self._scale = 20 / (200 + self._enemy_worth())

    def _launch(self):
        game = self.process.start().controller
        create = api.RequestCreateGame(
            local_map={
                "map_path": self._map_path,
                "map_data": self.process.map_data(self._map_path),
            },
            player_setup=[{"type": api.Participant}, {"type": api.Computer}],
            random_seed=self._seed,
        )
        game.create_game(create)
        game.join_game(api.RequestJoinGame(options={"raw": True}))
        return game

    def step(self, actions):
        commands = [self._command(slot, action) for slot, action in enumerate(actions) if action]
        request = api.RequestAction(actions=[{"action_raw": {"unit_command": c}} for c in commands])
        worth, game = self._enemy_worth(), self.process.controller
        with self.process.watching():
            game.actions(request)
            game.step(b.LOOPS_PER_STEP)
            self._see(game.observe().observation.raw_data.units, actions)
        self._steps += 1
        fights = [row[b.HP] > 0 and not self._heals(row) for row in self._table]
        allies, enemies = any(fights[: self._n]), any(fights[self._n :])
        won = allies and not enemies
        timed_out = allies and enemies and self._steps >= self._layout.episode_limit
        reward = (abs(worth - self._enemy_worth()) + 200 * won) * self._scale
        info = {"battle_won": won, "episode_limit": timed_out}
        return reward, timed_out or not (allies and enemies), info

    def _heals(self, row):
        return self._layout.kinds[int(row[b.KIND])].unit.healing is not None

    def _command(self, slot, action):
        row, command = self._table[slot], {"unit_tags": [self._tags[slot]]}
        if action < b.FIRST_MOVE:
            return command | {"ability_id": b.STOP}
        if action < b.FIRST_TARGET:
            x, y = row[[b.X, b.Y]] + 2 * b.DIRECTIONS[action - b.FIRST_MOVE]
            return command | {"ability_id": b.MOVE, "target_world_space_pos": {"x": x, "y": y}}
        ability, first = (b.HEAL, 0) if self._heals(row) else (b.ATTACK, self._n)
        target = self._tags[first + action - b.FIRST_TARGET]
        return command | {"ability_id": ability, "target_unit_tag": target}

    def _see(self, units, last_actions):
        self._table[:, [b.HP, b.SHIELD]] = 0
        for unit in units:
            values = unit.health, unit.shield, unit.weapon_cooldown, unit.energy
            kind = self._kinds.index((unit.owner, unit.unit_type))
            self._table[self._tags.index(unit.tag)] = unit.pos.x, unit.pos.y, *values, -1, kind
        self._table[: self._n, b.LAST_ACTION] = last_actions
        self._view = self._encoder.set_units(self._table[None])

    def _enemy_worth(self):
        enemies = self._table[self._n :].astype(float)
        return enemies[:, [b.HP, b.SHIELD]].sum() + 10 * np.count_nonzero(enemies[:, b.HP])

    def get_obs(self):
        return self._view[0][0]

    def get_state(self):
        return self._view[1][0]

    def get_avail_actions(self):
        return self._view[2][0]

    def close(self):
        self.process.close()

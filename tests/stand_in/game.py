"""The stand-in's answers to the requests that smac and smacv2 make."""

import json
import os

import numpy as np
from s2clientprotocol import sc2api_pb2 as api

from tests.stand_in.battle import ALLY, ENEMY, TYPE_IDS, Battle
from tests.stand_in.faults import Refused
from twgq_fast.envs.scenario_schema import Group, Scenario
from twgq_fast.envs.terrain import load_terrain

_EMPTY_MAP_TERRAIN = "lane"


def _on_ground(point):
    """`point`, or else the middle of the nearest walkable cell: smacv2 draws from the whole map."""
    ground = np.argwhere(load_terrain(_EMPTY_MAP_TERRAIN).walkable.T) + 0.5
    distances = np.abs(ground - (point.x, point.y)).max(1)
    if distances.min() < 0.5:
        return point.x, point.y
    return tuple(ground[distances.argmin()].tolist())


class StandInGame:
    """Each `_on_` method takes the request of that name and fills in its reply."""

    def __init__(self, build, injector):
        self._build, self._injector = build, injector
        self._status = api.launched
        self._battle = None
        self._created = {ALLY: [], ENEMY: []}
        self._loop = 0

    def answer(self, request):
        name = request.WhichOneof("request")
        response = api.Response(id=request.id)
        try:
            if not hasattr(self, f"_on_{name}"):
                raise Refused(f"the stand-in does not answer {name}")
            reply = getattr(response, name)
            reply.SetInParent()
            getattr(self, f"_on_{name}")(getattr(request, name), reply)
        except Refused as error:
            response.error.append(str(error))
        response.status = self._status
        return response

    def _on_ping(self, request, reply):
        reply.game_version = f"stand-in.{self._build}"
        reply.base_build = reply.data_build = self._build

    def _on_create_game(self, request, reply):
        try:
            content = json.loads(request.local_map.map_data)
            self._scenario = content and Scenario(**content)
        except ValueError:
            reply.error = api.ResponseCreateGame.InvalidMapData
            return
        self._seed = request.random_seed
        self._record = {"map": request.local_map.map_path, "seed": self._seed, "steps": 0}
        self._record["difficulty"] = request.player_setup[1].difficulty
        self._status = api.init_game

    def _on_join_game(self, request, reply):
        if self._scenario:
            self._battle = Battle(self._scenario, self._seed)
        reply.player_id = ALLY
        self._status = api.in_game

    def _on_game_info(self, request, reply):
        terrain = self._scenario.ground() if self._scenario else load_terrain(_EMPTY_MAP_TERRAIN)
        start = reply.start_raw
        start.map_size.y, start.map_size.x = terrain.walkable.shape
        start.playable_area.p0.x, start.playable_area.p0.y = terrain.low
        start.playable_area.p1.x, start.playable_area.p1.y = terrain.high
        for image, bits, data in (
            (start.pathing_grid, 1, np.packbits(terrain.walkable)),
            (start.terrain_height, 8, np.rint(terrain.height * 255).astype(np.uint8)),
        ):
            image.size.CopyFrom(start.map_size)
            image.bits_per_pixel, image.data = bits, data.tobytes()

    def _on_data(self, request, reply):
        for unit_id in range(max(TYPE_IDS[ALLY].values()) + 1):  # smacv2 only counts them
            reply.units.add(unit_id=unit_id)

    def _on_observation(self, request, reply):
        reply.observation.game_loop = self._loop
        if self._battle:
            self._battle.list_units(reply.observation.raw_data.units)

    def _on_action(self, request, reply):
        if self._injector.allows("step"):
            self._record["steps"] += 1
            for action in request.actions:
                self._battle.command(action.action_raw.unit_command)

    def _on_debug(self, request, reply):
        created = [entry.create_unit for entry in request.debug if entry.HasField("create_unit")]
        if created and self._injector.allows("spawn"):
            for unit in created:
                names = {type_id: name for name, type_id in TYPE_IDS[unit.owner].items()}
                name = names[unit.unit_type]
                group = Group(unit=name, count=unit.quantity, at=_on_ground(unit.pos))
                self._created[unit.owner].append(group)
        for entry in request.debug:
            if entry.HasField("kill_unit"):
                self._battle.kill(entry.kill_unit.tag)

    def _on_step(self, request, reply):
        self._loop += request.count
        reply.simulation_loop = self._loop
        if all(self._created.values()):
            allies, enemies = self._created[ALLY], self._created[ENEMY]
            scenario = Scenario(
                terrain=_EMPTY_MAP_TERRAIN,
                episode_limit=1,
                allies=allies,
                enemies=enemies,
                enemy_goal=allies[0].at,
            )
            self._battle = Battle(scenario, self._seed + self._loop, on_empty_map=True)
            self._created = {ALLY: [], ENEMY: []}
        elif self._battle and not self._battle.is_empty:
            self._battle.advance(request.count)
        elif self._battle and self._injector.allows("reset"):
            if self._scenario:  # as the script of a SMAC map does once both sides are gone
                self._battle.respawn()
            else:
                self._battle = None

    def _on_save_replay(self, request, reply):
        reply.data = json.dumps(self._record).encode()

    def _on_quit(self, request, reply):
        os._exit(0)

"""32 environments that wait rather than compute, at one update of 32 episodes per four played."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from bench.waiting import Waiting
from twgq_fast import Config, train
from twgq_fast.envs.games.pymarl import PymarlGame
from twgq_fast.models.networks import Networks
from twgq_fast.training import hardware
from twgq_fast.training.batch import pack
from twgq_fast.training.learner import Learner
from twgq_fast.training.observer import Observer
from twgq_fast.training.policy import Policy
from twgq_fast.training.recorder import Recorder
from twgq_fast.training.replay import Replay

ENVS, EPISODES_EACH, WARM_UP_STEPS = 32, 20, 6000
STEPS = ENVS * EPISODES_EACH * 50
CONFIG = Config(
    map="waiting",
    env="factory",
    preset="paper",
    num_envs=ENVS,
    updates_per_episode=0.25,
    steps=WARM_UP_STEPS + STEPS,
    test_interval=10**9,
    test_episodes=1,
)


def standalone(_folder):
    """The sum of the rates of environments that nothing holds up."""

    def rate(seed):
        env, steps, start = Waiting(seed), 0, time.perf_counter()
        for _ in range(EPISODES_EACH):
            env.reset()
            steps += 1
            while not env.step([0, 0, 0])[1]:
                steps += 1
        return steps / (time.perf_counter() - start)

    with ThreadPoolExecutor(ENVS) as threads:
        return sum(threads.map(rate, range(ENVS)))


def lockstep(_folder):
    """PyMARL's parallel runner, spared its pipes and given our model and learner."""
    config, machine = hardware.resolve(CONFIG)
    games = [PymarlGame(Waiting(seed), "waiting") for seed in range(ENVS)]
    networks = Networks(games[0].spec, config).to(machine.device)
    learner, replay = Learner(networks, config, machine.dtype), Replay(5000, machine.device, 0)
    acting = copy.deepcopy(networks.agent).cpu()
    policy = Policy(acting, games[0].spec, ENVS)
    recorder = Recorder(games[0].spec, ENVS, torch.float32)
    steps, start = 0, time.perf_counter()
    with ThreadPoolExecutor(ENVS) as threads:
        while steps < STEPS // 3:
            list(threads.map(PymarlGame.reset, games))
            acting.load_state_dict(networks.agent.state_dict())
            policy.reset(slots := np.arange(ENVS))
            recorder.steps[:] = 0
            while len(slots):
                playing = [games[slot] for slot in slots]
                obs, state, avail = map(np.stack, zip(*(g.view() for g in playing), strict=True))
                actions = policy.choose(slots, policy.values(slots, obs), avail)
                recorder.write(recorder.rows(slots), obs, state, avail, actions)
                outcomes = list(threads.map(PymarlGame.step, playing, actions))
                recorder.advance(slots, np.array([outcome.reward for outcome in outcomes]))
                slots = slots[[not outcome.terminated for outcome in outcomes]]
            for slot in range(ENVS):
                replay.add(recorder.episode(slot, bootstraps=False, won=False))
            for _ in range(ENVS // 4):
                learner.update(pack(replay.sample(config.batch_size)))
            steps += int(recorder.steps.sum())
    return steps / (time.perf_counter() - start)


def pool(folder):
    """A whole run, timed from when every worker is up and the learner has begun."""
    marks = []

    class Clock(Observer):
        def advanced(self, env_steps):
            if env_steps >= WARM_UP_STEPS:
                marks.append((env_steps, time.perf_counter()))

    summary = train(CONFIG, folder, env_factory=Waiting, observer=Clock())
    assert summary["updates"] == (summary["episodes"] - 31) // 4
    assert (summary["bottleneck"], summary["env_restarts"]) == ("environments", 0)
    steps, seconds = np.subtract(marks[-1], marks[0])
    return steps / seconds


CONTENDERS = {"standalone": standalone, "lockstep, then learn": lockstep, "ours": pool}


@pytest.mark.parametrize("contender", CONTENDERS)
def test_pool(race, tmp_path, contender):
    run = CONTENDERS[contender]
    race(
        "32 waiting environments",
        contender,
        lambda: run(tmp_path),
        unit="steps",
        rounds=1,
        rate=float,
    )

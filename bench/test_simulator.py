"""Environment steps per second under random legal actions, beside JaxMARL's SMAX.

Both sides draw their actions, restart finished battles and produce observations, state and masks
inside the timed call. SMAX runs as one compiled scan, with no Python between its steps.
"""

import pytest

from twgq_fast.envs import make_env

SHARED_MAPS = ["3m", "8m", "5m_vs_6m", "2s3z", "3s5z", "3s5z_vs_3s6z", "6h_vs_8z", "27m_vs_30m"]
BATCHES = [16, 64, 256, 1024]  # the fastest differs from map to map
STEPS = 64  # per timed call: about two episodes, so that every phase of a battle is in it


@pytest.mark.benchmark(min_rounds=3, max_time=0.2)
@pytest.mark.parametrize("num_envs", BATCHES)
@pytest.mark.parametrize("map_name", [*SHARED_MAPS, "MMM2"])
def test_ours(race, map_name, num_envs):
    env = make_env(map_name, num_envs)
    env.reset()

    def play():
        for _ in range(STEPS):
            env.step(env.random_actions())

    race(f"simulator {map_name}", f"ours, {num_envs} envs", play, STEPS * num_envs, "steps")
    env.close()


@pytest.mark.benchmark(min_rounds=3, max_time=0.2)
@pytest.mark.parametrize("num_envs", BATCHES)
@pytest.mark.parametrize("map_name", SHARED_MAPS)
def test_smax(race, map_name, num_envs):
    smax = pytest.importorskip("jaxmarl.environments.smax", reason="JaxMARL is not installed")
    import jax
    import jax.numpy as jnp

    env = smax.HeuristicEnemySMAX(scenario=smax.map_name_to_scenario(map_name))

    def advance(carry, _):
        key, _, state = carry
        key, action_key, step_key = jax.random.split(key, 3)
        masks = env.get_avail_actions(state)
        mask = jnp.stack([masks[agent] for agent in env.agents])
        noise = jax.random.bits(action_key, mask.shape, jnp.uint16)
        actions = dict(zip(env.agents, ((noise | 1) * mask).argmax(-1), strict=True))
        obs, state, reward, done, _ = env.step(step_key, state, actions)
        return (key, obs, state), (reward[env.agents[0]], done["__all__"])

    def start(key):
        return key, *env.reset(key)

    # SMAX's arrays have fixed shapes, so every step costs the same and a few stand for all.
    steps = 16
    rollout = jax.jit(lambda carry: jax.lax.scan(jax.vmap(advance), carry, length=steps))
    carry = jax.jit(jax.vmap(start))(jax.random.split(jax.random.key(0), num_envs))

    def play():
        nonlocal carry
        carry, _ = jax.block_until_ready(rollout(carry))

    race(f"simulator {map_name}", f"SMAX, {num_envs} envs", play, steps * num_envs, "steps")

"""Train a policy to move faster than a player can run, with nothing but NumPy and the extra `gym`.

python examples/train.py --plot train.png

The policy is one matrix, from an observation to an action. The cross-entropy method finds it: try many
matrices at once, each on a few players, and draw the next ones from around the best.
"""

import time
from pathlib import Path

import cyclopts
import numpy as np

import verimove as vm

try:
    import verimove.tasks.environments  # which says how to get Gymnasium, if it is missing
except ModuleNotFoundError as missing:
    raise SystemExit(missing) from None

import gymnasium

RUNNING = 320
CANDIDATES, TRIES, BEST = 128, 4, 16
STEPS = 250  # of 32 ms
RAYS = [(yaw, 0) for yaw in range(0, 360, 45)]
KEYS = 4  # forward, right, jump and turn; it has no need to look up or sprint


def features(observations):
    """Velocity, on the ground, crouched, jump held; how near the walls are; and a constant."""
    nearness = 1 - observations[:, -len(RAYS) :]
    return np.column_stack([observations[:, :6], nearness, np.ones(len(observations), np.float32)])


def play(env, policies, seed, watch=None):
    """Each player's mean speed over an episode, under its own policy."""
    observations, _ = env.reset(seed=seed)
    actions = np.zeros(env.action_space.shape, np.float32)
    total, playing = np.zeros(env.num_envs), np.ones(env.num_envs, bool)
    for _ in range(STEPS):
        actions[:, :KEYS] = np.einsum("nkf,nf->nk", policies, features(observations))
        observations, rewards, fell, _, _ = env.step(actions)
        total += rewards * playing
        playing &= ~fell
        if watch:
            watch(env.get_state()["player"])
    return total / STEPS * RUNNING


def train(env, generations, rng):
    shape = KEYS, features(env.observation_space.sample()).shape[1]
    mean, spread = np.zeros(shape), np.ones(shape)
    for generation in range(1, generations + 1):
        policies = rng.normal(mean, spread, (CANDIDATES, *shape)).astype(np.float32)
        seeds = rng.integers(1 << 31, size=TRIES).tolist() * CANDIDATES  # all get the same starts
        speeds = play(env, policies.repeat(TRIES, 0), seeds).reshape(CANDIDATES, TRIES).mean(1)
        best = policies[speeds.argsort()[-BEST:]]
        mean, spread = best.mean(0), best.std(0) + 0.1 * (1 - generation / generations)
        if generation % 5 == 0:
            print(f"generation {generation}: {speeds.mean():.0f} units/s, and {speeds.max():.0f} at best")
    return mean.astype(np.float32)


def main(
    *,
    generations: int = 40,
    seed: int = 0,
    map: Path | None = None,
    name: str | None = None,
    qvm: Path | None = None,
    plot: Path | None = None,
):
    """Train, and then time the policy on episodes that it has not seen.

    Parameters
    ----------
    generations
        How long to train.
    seed
        Of the search.
    map
        A .bsp, a .pk3 or a folder, in place of the arena.
    name
        Which of its maps.
    qvm
        A game module, in place of Quake 3's movement.
    plot
        Draw some of those episodes in this picture.
    """
    began, frames = time.perf_counter(), []
    env = gymnasium.make_vec(
        "verimove/Speed-v0", CANDIDATES * TRIES, world=map, name=name, model=qvm, rays=RAYS
    )
    policy = train(env, generations, np.random.default_rng(seed))
    watch = plot and (lambda states: frames.append(states[:4].copy()))
    speeds = play(env, np.tile(policy, (env.num_envs, 1, 1)), 1 << 32, watch)
    print(f"After {time.perf_counter() - began:.0f} s it averages {speeds.mean():.0f} units/s from rest.")
    print(f"It beats running ({RUNNING}) in {np.mean(speeds > RUNNING):.0%} of {len(speeds)} new episodes.")
    if plot:
        vm.view.plot(env.world, np.stack(frames, 1), plot)
    return speeds


if __name__ == "__main__":
    try:
        cyclopts.App(default_command=main, result_action="return_none")()
    except vm.BadInput as error:
        raise SystemExit(error) from None

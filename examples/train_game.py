"""Train PPO, from Stable-Baselines3, to finish a course in a whole game. It needs the extra `sb3`.

python examples/train_game.py path/to/defrag/qagame.qvm --out run.npz

The course has a wall to go round, and a pit that only a jump pad crosses. With Defrag's module the reward is
the game's own timer. A module with no timer, such as baseq3, gets the finish as a goal.
"""

import time
from pathlib import Path

import cyclopts
import numpy as np

import verimove as vm

try:
    import gymnasium
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecMonitor
except ModuleNotFoundError:
    raise SystemExit("this example needs an optional package: pip install stable-baselines3") from None

from verimove.tasks.environments import Outcome, to_stable_baselines

GAMES = 64
ROUNDS = 8  # after each of which the progress is printed
EPISODE_STEPS = 300  # of 64 ms
FINISH = 2400, 0, 24
CONTENTS_TRIGGER = 0x40000000


def course():
    builder = vm.maps.Builder()

    def trigger(classname, target, first_x, last_x, height=512):
        brushes = builder.model(classname, target=target)
        brushes.box((first_x, -256, 0), (last_x, 256, height), contents=CONTENTS_TRIGGER)

    builder.spawn((0, 0, 25))
    builder.box((-128, -256, -64), (1200, 256, 0))
    builder.box((1800, -256, -64), (2600, 256, 0))
    builder.box((600, -64, 0), (632, 256, 256))
    for low, high in [((-144, -256), (-128, 256)), ((2600, -256), (2616, 256))]:
        builder.box((*low, -64), (*high, 512))
    for y in (-272, 256):
        builder.box((-144, y, -64), (2616, y + 16, 512))
    trigger("trigger_push", "apex", 1072, 1136, height=8)
    builder.entity("target_position", targetname="apex", origin=(1550, 0, 160))
    for classname, x in (("target_startTimer", 200), ("target_stopTimer", FINISH[0])):
        trigger("trigger_multiple", classname, x, x + 16)
        builder.entity(classname, targetname=classname)
    return builder.build("pit")


def evaluate(model, options, seed):
    """The share of new episodes that succeed, and their mean time in seconds, by any timer."""
    envs = gymnasium.make_vec("verimove/Game-v0", GAMES, **options)
    observations, _ = envs.reset(seed=seed)
    playing, seconds = np.ones(GAMES, bool), []
    for step in range(1, options["max_episode_steps"] + 1):
        observations, _, terminated, _, info = envs.step(model.predict(observations)[0])
        msec = info.get("timer_msec", np.full(GAMES, 64 * step))
        seconds += list(msec[playing & info["is_success"]] / 1000)
        playing &= ~terminated
    return len(seconds) / GAMES, np.mean(seconds) if seconds else np.nan


def record(model, options, path):
    """Play one episode with no noise, and save it as a recording of the game."""
    env = gymnasium.make("verimove/Game-v0", **options)
    observation, info = env.reset(seed=0)
    game = env.unwrapped.new_game()
    if "goal" in options:  # such an episode begins at a spawn point that the environment chose
        game.set_state(0, env.unwrapped.get_state()["player"], shift=False)
    over = False
    while not over:
        observation, _, terminated, truncated, info = env.step(
            model.predict(observation, deterministic=True)[0]
        )
        game.run(env.unwrapped.commands[None])
        over = terminated or truncated
    vm.verify.save_game(path, game)
    timer = f", with {info['timer_msec'] / 1000:.3f} s on the timer" if "timer_msec" in info else ""
    print(f"{path}: {Outcome(info['outcome']).name.lower()}{timer}")


def main(
    qvm: Path,
    *,
    steps: int = 800_000,
    seed: int = 0,
    map: Path | None = None,
    name: str | None = None,
    goal: str | None = None,
    depth: int | None = None,
    threads: int = 1,
    out: Path | None = None,
):
    """Train, and say now and then how the policy does on new episodes.

    Parameters
    ----------
    qvm
        A game module.
    steps
        How long to train.
    seed
        Of the network and the episodes.
    map
        A .bsp, a .pk3 or a folder, in place of the built course.
    name
        Which of its maps.
    goal
        X,Y,Z or an entity's name, in place of the timer.
    depth
        Also observe a depth image with this side, from 36 up, through a convolutional network.
    threads
        For the games and for PyTorch.
    out
        Save a run of the final policy here, as a recording.
    """
    torch.set_num_threads(threads)
    began = time.process_time()
    module = vm.qvm.load(qvm)
    world = vm.maps.load(map, name) if map else course()
    options = {
        "module": module,
        "world": world,
        "depth": depth,
        "max_episode_steps": EPISODE_STEPS,
        "stand_in": True,
    }
    if goal or not (map or module.has_word("target_startTimer")):
        options["goal"] = goal or FINISH
    envs = gymnasium.make_vec("verimove/Game-v0", GAMES, threads=threads, **options)
    model = PPO(
        "MultiInputPolicy" if depth else "MlpPolicy",
        VecMonitor(to_stable_baselines(envs)),
        n_steps=64,
        batch_size=512,
        n_epochs=5,
        learning_rate=1e-3,
        policy_kwargs={"log_std_init": -0.5},
        seed=seed,
        device="cpu",
    )
    scores = []
    for number in range(ROUNDS + 1):
        if number:
            model.learn(number * steps // ROUNDS - model.num_timesteps, reset_num_timesteps=False)
        scores.append(evaluate(model, options, seed=1 << 32))
        share, seconds = scores[-1]
        result = f"{share:.0%} finish" + (f", in {seconds:.2f} s" if share else "")
        print(
            f"{model.num_timesteps:,} steps, {time.process_time() - began:.0f} s of CPU: {result}", flush=True
        )
    if out:
        record(model, options, out)
    return scores


if __name__ == "__main__":
    try:
        cyclopts.App(default_command=main, result_action="return_none")()
    except vm.BadInput as error:
        raise SystemExit(error) from None

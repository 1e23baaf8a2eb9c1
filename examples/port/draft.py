"""A first draft of a port: walking, jumping and falling. docs/port-tutorial.md finds its mistakes.

verimove verify port --plain -- python examples/port/draft.py
"""

import math
import sys

import numpy as np

f32 = np.float32
FRICTION, STOP_SPEED, RUN_SPEED, JUMP_SPEED, GRAVITY = f32(4), f32(100), f32(320), f32(270), f32(800)
OVERCLIP, WATER, SLICK = f32(1.001), 56, 2


class Skip(Exception):
    """The frame needs something that is not ported yet."""


def ask(*words):
    """Put a question about the world, and return the numbers of the answer."""
    print(*words, flush=True)
    return [float(word) for word in sys.stdin.readline().split()[1:]]


def trace(start, end):
    """The fraction, the normal and the surface flags of what a standing player meets."""
    hit = ask("trace", *start, *end, -15, -15, -24, 15, 15, 32, 0x2010001)
    if hit[0]:
        raise Skip  # stuck in a wall
    return hit[2], f32(hit[6:9]), int(hit[10])


def dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def normalise(v):
    """The direction and the length."""
    squared = dot(v, v)
    if squared == 0:
        return v, squared
    inverse = 1 / np.sqrt(squared)
    return v * inverse, squared * inverse


def clip(velocity, normal):
    into = dot(velocity, normal)
    return velocity - normal * (into * OVERCLIP if into < 0 else into / OVERCLIP)


def accelerate(velocity, axes, keys, rate):
    direction, speed = normalise(axes[0] * keys[0] + axes[1] * keys[1])
    if keys.any():
        speed *= RUN_SPEED * abs(keys).max() / (127 * np.sqrt(dot(keys, keys)))
    lacking = speed - dot(velocity, direction)
    return velocity + direction * min(rate * speed, lacking) if lacking > 0 else velocity


def walk(velocity, axes, keys, seconds, normal):
    speed = np.sqrt(velocity[0] * velocity[0] + velocity[1] * velocity[1])
    if speed < 1:
        velocity = f32([0, 0, velocity[2]])
    else:
        velocity = velocity * (max(speed - max(speed, STOP_SPEED) * FRICTION * seconds, 0) / speed)
    velocity = accelerate(velocity, [normalise(clip(axis, normal))[0] for axis in axes], keys, 10 * seconds)
    return normalise(clip(velocity, normal))[0] * np.sqrt(dot(velocity, velocity))


def level_axes(angles):
    """Forward and right, with no height."""
    pitch, yaw = ((angle + 32768) % 65536 - 32768 for angle in angles)
    pitch, yaw = f32([min(max(pitch, -16000), 16000), yaw]) * f32(360 / 65536) * f32(math.pi / 180)
    level, sine, cosine = f32(math.cos(pitch)), f32(math.sin(yaw)), f32(math.cos(yaw))
    return f32([level * cosine, level * sine, 0]), f32([sine, -cosine, 0])


def move(msec, angles, keys, origin, velocity):
    seconds, axes = f32(msec / 1000), level_axes(angles)
    fraction, normal, surface = trace(origin, origin - f32([0, 0, 0.25]))
    grounded = fraction < 1 and not (velocity[2] > 0 and dot(velocity, normal) > 10)
    wet = int(ask("contents", *origin[:2], origin[2] - 24 + 1)[0]) & WATER
    if wet or keys[2] < 0 or (grounded and (normal[2] < f32(0.7) or surface & SLICK)):
        raise Skip  # water, crouching, steep slopes and ice
    if grounded and keys[2] < 10:
        velocity = moving = walk(velocity, axes, keys, seconds, normal)
        if not velocity[:2].any():
            moving = -np.zeros(3, f32)  # no move: adding -0 changes nothing, not even a -0
    else:
        if grounded:
            velocity[2] = JUMP_SPEED
        if np.sqrt(dot(velocity, velocity)) < 1:
            velocity[:2] = 0
        moving = accelerate(velocity, [normalise(axis)[0] for axis in axes], keys, seconds)
        velocity = moving - f32([0, 0, GRAVITY * seconds])
        moving[2] = (moving[2] + velocity[2]) / 2
    end = origin + moving * seconds
    if trace(origin, end)[0] < 1:
        raise Skip  # walls and steps
    return end, np.floor(velocity + 0.5) + 0


def main():
    print("verimove 1", "collision ask", "move origin velocity", "ready", sep="\n", flush=True)
    for line in sys.stdin:
        words = line.split()
        # The port does not declare commandTime, so that is 0, and the command's time is the frame's length.
        msec, pitch, yaw = map(int, words[1:4])
        keys, origin, velocity = f32(words[7:]).reshape(3, 3)
        try:
            print("moved", *np.concatenate(move(msec, (pitch, yaw), keys, origin, velocity)), flush=True)
        except Skip:
            print("skip", flush=True)


if __name__ == "__main__":
    main()

"""A random game of Klondike, move by move."""

import gymnasium as gym

from kortspil.envs import KlondikeEnv

env = gym.make("kortspil:KlondikeDirect-v0", render_mode="ansi", on_illegal="raise")
game = env.unwrapped
assert isinstance(game, KlondikeEnv)
observation, info = env.reset(seed=7)
env.action_space.seed(7)
print(env.render())

total, done = 0.0, False
while not done:
    action = env.action_space.sample(mask=info["action_mask"])
    print(game.format_move(action))
    observation, reward, terminated, truncated, info = env.step(action)
    total, done = total + float(reward), terminated or truncated

print(env.render())
print(f"{'Won' if info['is_success'] else 'Lost'}, with {total:.0%} of the cards on foundations.")

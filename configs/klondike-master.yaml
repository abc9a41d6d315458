# The network of the shipped `master`: it goes on from that of `value`, and learns from search.
env: KlondikeDirect-v0
learner: search
init: value
steps: 2_600_000
n_envs: 1024
options:
  learning_rate: 0.0005
  cooldown: 1
  weight_decay: 0.05
  memory: 6
  reuse: 1.5
  teacher:
    nodes: 16
    trace_decay: 0.8
    draw_one_share: 0.03
evaluation:
  every: 2_600_000 # Only at the end: the last network is the best, by less than games can show.
  games: 1000
  final_games: 10_000

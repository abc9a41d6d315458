# The network of the shipped `master`: it learns from rollouts, in about an hour and a half.
env: PartnersSeat-v0
learner: search
init: value
steps: 20_000_000
n_envs: 256
partner: [self, self, self, self, self, self, self, self, self, self, value, standard-v0-train]
opponents:
  [self, self, self, past, value, heuristic, heuristic, heuristic, heuristic, heuristic, heuristic, heuristic]
league: {every: 4_000_000, size: 3}
checkpoint_seconds: 30
save_every: 2_000_000
options:
  learning_rate: 0.0001
  cooldown: 0.75
  memory: 4
  reuse: 1.5
  averaging: 12
  teacher: {trace_decay: 0.7}
evaluation:
  every: 20_000_000 # Only at the end: the last network is the best, by less than games can show.
  games: 200
  final_games: 200
  opponent: heuristic

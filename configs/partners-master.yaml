# The network of the shipped `master`: it learns from rollouts, in about a quarter of an hour.
env: PartnersSeat-v0
learner: search
init: value
steps: 8_000_000
n_envs: 256
partner: [self, self, self, self, self, self, self, self, self, self, value, standard-v0-train]
opponents: [self, self, self, self, past, value, heuristic, heuristic, heuristic, heuristic, heuristic]
league: {every: 1_000_000, size: 3}
options:
  learning_rate: 0.0001
  cooldown: 1
  memory: 4
  reuse: 1.5
evaluation: {every: 8_000_000, games: 200, final_games: 200, opponent: heuristic}

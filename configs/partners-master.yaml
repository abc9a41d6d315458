# The network of the shipped `master`: it learns from rollouts, in about twelve minutes.
env: PartnersSeat-v0
learner: search
init: value
steps: 5_200_000
n_envs: 256
partner: [self, self, self, self, self, self, self, self, self, self, value, standard-v0-train]
opponents: [self, self, self, self, past, value, heuristic, heuristic, heuristic, heuristic, heuristic]
league: {every: 1_000_000, size: 3}
options:
  learning_rate: 0.00008
  cooldown: 0.57
  memory: 4
  reuse: 1.5
evaluation: {every: 5_200_000, games: 200, final_games: 200, opponent: heuristic}

# A baseline of signs-v0: MAPPO with a GRU, beside the suite's training population.
env: PartnersSignsSeat-v0
arguments: {reward: progress}
steps: 3_000_000
n_envs: 1536
learner: mappo
partner: signs-v0-train
opponents: heuristic
repeats: 4
options:
  memory: 128
  n_steps: 128  # It decides in a quarter of these rounds. Gradients reach back that far.
  batch_size: 8192
  learning_rate: [6e-3, 0]
  ent_coef: [0.003, 0]
  gamma: 0.98
  gae_lambda: 0.8
evaluation:
  every: 3_000_000
  games: 200
  final_games: 400
  partner: signs-v0-train
  opponent: heuristic

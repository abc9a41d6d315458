# MAPPO in self-play: one policy in all four seats, and a critic that reads state().
env: PartnersSeat-v0
arguments: {reward: progress}
steps: 8_000_000
n_envs: 1024
learner: mappo
critic: state
partner: self
opponents: self
options:
  n_steps: 16
  batch_size: 4096
  learning_rate: [1e-2, 0]
  ent_coef: [0.003, 0]
  gamma: 0.98
  gae_lambda: 0.75
evaluation: {every: 4_000_000, games: 1000, final_games: 4000}

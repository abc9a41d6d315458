# MAPPO in self-play: one policy in all four seats, and a critic that reads state().
env: PartnersSeat-v0
arguments: {reward: progress}
steps: 8_000_000
n_envs: 1536
learner: mappo
critic: state
partner: self
opponents: self
options:
  n_steps: 12
  batch_size: 3072
  learning_rate: [6e-3, 0]
  ent_coef: [0.003, 0]
  gamma: 0.99
  gae_lambda: 0.6
  max_grad_norm: 0.1
evaluation: {every: 4_000_000, games: 1000, final_games: 4000}

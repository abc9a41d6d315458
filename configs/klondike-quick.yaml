# MaskablePPO with CardPolicy, for about a minute. It trains on any variant: --set env=ID.
env: KlondikeDirect-v0
steps: 750_000
options:
  direct_moves: true
  learning_rate: [1e-3, 3e-5]
  ent_coef: 0
  gamma: 1
  gae_lambda: 0.95
  batch_size: 512
  n_epochs: 1
evaluation: {every: 375_000, games: 1000, final_games: 2000}

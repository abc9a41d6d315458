# A small policy with preferences, as among the partners of `standard-v0`: docs/cooperation.md.
env: PartnersSeat-v0
arguments: {reward: progress}
learner: preference_ppo
steps: 300_000
partner: greedy
opponents: greedy
options:
  preferences: {}  # A reward for each such move, as in {hits_on_opponents: 0.2, give 7: -0.1}.
  policy_kwargs: {net_arch: {pi: [32], vf: [64]}}
  n_steps: 16
  n_epochs: 1
  batch_size: 512
  learning_rate: [5e-3, 2e-4]
  ent_coef: [0.005, 0]
  gamma: 0.98
  gae_lambda: 0.8
evaluation: {every: 1_000_000, games: 100, final_games: 200}

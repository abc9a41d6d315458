version: 1
env: PartnersSeat-v0
arguments:
  on_illegal: random
  players: 4
  overshoot: bounce
  deck:
    start: 4
    start/8: 4
    start/13: 4
    1/14: 4
    '2': 4
    '3': 4
    '5': 4
    '6': 4
    '9': 4
    '10': 4
    '12': 4
    '-4': 4
    '7': 4
    swap: 4
  head_start: false
  reward: progress
  open_hands: none
  exchange: choose
  max_deals: 300
steps: 8448
seed: 0
n_envs: 16
learner: maskable_ppo
policy: null
features_extractor: null
critic: null
options:
  learning_rate:
  - 0.002
  - 0.0001
  gamma: 0.99
  gae_lambda: 0.9
  n_steps: 16
  batch_size: 256
  policy_kwargs:
    net_arch:
    - 4
partner:
- self
opponents:
- self
- past
league:
  every: 4000
  size: 4
evaluation:
  every: 4000
  games: 4
  final_games: 4
  partner: null
  opponent: greedy
checkpoint_seconds: 10.0
threads: 1

# `belief` in self-play, where the team invents a code of its own, in under ten minutes.
env: PartnersSignsSeat-v0
learner: belief
init: master
steps: 9_000_000
n_envs: 512
# The silent partner keeps the card player sound where it hears nothing.
partner: [self, self, self, "signs-v0-train,kind=silent"]
opponents: heuristic
options: {listener: fixed, speaker: fixed, listener_rate: 0.1, listener_updates: 64}
evaluation: {every: 9_000_000, games: 200, final_games: 400, opponent: heuristic}

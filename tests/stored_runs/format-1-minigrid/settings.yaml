env:
  id: MiniGrid-Empty-5x5-v0
  kwargs: {}
  wrappers: []
  repeat: 1
  fixed_seed: null
  fast: true
backend:
  name: count
  resolution: 1.0
episodic:
  name: parts
  power: 0.5
  effects: true
learner:
  name: ppo
  envs: 8
  frames: 1
  recall: true
  n_steps: 32
  batch_size: 128
  n_epochs: 3
  learning_rate: 0.002
  anneal_updates: null
  gamma: 0.98
  gae_lambda: 0.9
  clip_range: 0.3
  ent_coef: 0.03
  vf_coef: 0.15
  max_grad_norm: 0.5
  network: default
  width: 4
  depth: 2
  shared: true
  sb3: {}
  scale_rewards: true
  entropy_floor: 0.5
  imitation: 0.1
  imitation_steps: 50
reward:
  alpha: 0.005
  relative: true
  extrinsic_weight: 1.0
  own_weight: null
  peer_weight: null
  mix: weighted
  mask: true
  combine: sum
  episodic_weight: 1.0
  standardise: true
  decay: adaptive
  phi: 0.98
  decay_limit: null
  best_return: 0.9
  keys:
  - image
  update_every: 512
  sync_every: 2048
team:
  independent: false
  share_wins: true
  merge: true
  threads: null
  lockstep: false
  checkpoint_seconds: 30.0
  restarts: 5
  patience: 30.0
launcher:
  name: local
  address: null
  cpus: 1.0
  gpus: 0.0
  autoscaling: false
eval:
  episodes: 128
  max_steps: 30000
  deterministic: false
agents: 1
steps: 200000
target_return: 0.85
seed: 0
device: cpu
preset: null
track_states: false
callbacks: []

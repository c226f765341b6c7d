env:
  id: CartPole-v1
  kwargs: {}
  wrappers: []
  repeat: 1
  fixed_seed: null
  fast: true
backend:
  name: count
  resolution: 1.0
episodic:
  name: none
learner:
  name: ppo
  envs: 8
  frames: 2
  recall: false
  n_steps: 64
  batch_size: 128
  n_epochs: 4
  learning_rate: 0.001
  anneal_updates: null
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  ent_coef: 0.01
  vf_coef: 0.5
  max_grad_norm: 0.5
  network: default
  width: 16
  depth: 2
  shared: false
  sb3: {}
  scale_rewards: true
  entropy_floor: 0.0
  imitation: 0.1
  imitation_steps: 4000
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
  best_return: 475.0
  keys: null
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
  deterministic: true
agents: 1
steps: 14336
target_return: null
seed: 0
device: cpu
preset: null
track_states: false
callbacks: []

# GRPO on the holdout protocol. docs/guides/trainers.md has the commands. The settings are a start, and are not tuned.
hydra:
  searchpath:
    - pkg://verl.trainer.config

defaults:
  - ppo_trainer
  - _self_

algorithm:
  adv_estimator: grpo

data:
  train_files: holdout/train.parquet
  val_files: holdout/eval.parquet
  train_batch_size: 32
  max_prompt_length: 1024
  # A whole episode: the replies and the pages.
  max_response_length: 15360

actor_rollout_ref:
  model:
    path: Qwen/Qwen2.5-1.5B-Instruct
  actor:
    optim:
      lr: 1.0e-6
    ppo_mini_batch_size: 32
    ppo_micro_batch_size_per_gpu: 1
    use_kl_loss: true
    kl_loss_coef: 0.01
  ref:
    log_prob_micro_batch_size_per_gpu: 1
  rollout:
    name: vllm
    n: 8
    tensor_model_parallel_size: 1
    log_prob_micro_batch_size_per_gpu: 1
    agent:
      agent_loop_config_path: examples/verl/agent_loop.yaml

trainer:
  project_name: shopfloor
  experiment_name: grpo_holdout
  logger: [console]
  n_gpus_per_node: 2
  total_epochs: 1
  test_freq: 10
  save_freq: 50

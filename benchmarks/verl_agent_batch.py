"""Batches of verl-agent's own env manager, on whichever shop its workers import.

`benchmarks.verl_agent` starts it, with a copy of verl-agent on the path. It prints one line of JSON last.
"""

import argparse
import hashlib
import json
import random
import time
from statistics import median

import psutil
import ray
from agent_system.environments import make_envs
from omegaconf import OmegaConf

from benchmarks.measuring import cpu_seconds

# verl-agent's own step limit for WebShop.
TURNS = 15


def next_action(instruction, available, turn, generator):
    """Search for some of the instruction's words, click at random, and buy on the last turn if that is possible."""
    if available["has_search_bar"]:
        words = instruction.split()
        return f"search[{' '.join(generator.sample(words, min(len(words), 8)))}]"
    if turn == TURNS and "buy now" in available["clickables"]:
        return "click[buy now]"
    return f"click[{generator.choice([name for name in available['clickables'] if name != 'buy now'])}]"


def play_batch(manager, generator, digest):
    """Play one episode in each worker, and add what a model would have seen and earned to the digest."""
    observations, infos = manager.reset(None)
    for turn in range(1, TURNS + 1):
        digest.update(json.dumps(observations["text"]).encode())
        actions = [
            next_action(task, infos[number]["available_actions"], turn, generator)
            for number, task in enumerate(manager.tasks)
        ]
        observations, _, _, infos = manager.step([f"<think>.</think><action>{each}</action>" for each in actions])
    digest.update(json.dumps([float(info["task_score"]) for info in infos]).encode())


def timed(job):
    """What a job returns, its seconds by the clock, and the CPU seconds of this process, Ray and the workers."""
    cpu = cpu_seconds()
    began = time.perf_counter()
    returned = job()
    return returned, time.perf_counter() - began, cpu_seconds() - cpu


def start_workers(config):
    """The managers of training and of validation, once all their workers answer."""
    managers = make_envs(config)
    for manager in managers:
        manager.reset(None)
    return managers


def workers_memory():
    """The number of env workers, and the sum of their proportional set sizes, which counts shared pages once."""
    workers = [each for each in psutil.Process().children(recursive=True) if each.name().startswith("ray::Webshop")]
    return {"workers": len(workers), "pss_mb": sum(each.memory_full_info().pss for each in workers) / 1e6}


def main():
    """Start the workers, time the batches, and read the memory."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("groups", "group_size", "batches"):
        parser.add_argument(name, type=int)
    args = parser.parse_args()
    env = {
        "env_name": "Webshop",
        "seed": 0,
        "history_length": 2,
        "rollout": {"n": args.group_size},
        "resources_per_worker": {"num_cpus": 0},
        "webshop": {"use_small": True, "human_goals": False},
    }
    config = OmegaConf.create({"env": env, "data": {"train_batch_size": args.groups, "val_batch_size": 1}})
    ray.init("local", include_dashboard=False, object_store_memory=200_000_000, log_to_driver=False)
    (training, validation), start_s, start_cpu_s = timed(lambda: start_workers(config))
    generator = random.Random(0)
    digest = hashlib.sha256()
    batches = [timed(lambda: play_batch(training, generator, digest)) for _ in range(args.batches)]
    found = {
        "start_s": start_s,
        "start_cpu_s": start_cpu_s,
        "batch_s": median(seconds for _, seconds, _ in batches),
        "batch_cpu_s": median(cpu for _, _, cpu in batches),
        "digest": digest.hexdigest(),
        **workers_memory(),
    }
    training.close()
    validation.close()
    ray.shutdown()
    print(json.dumps(found))


if __name__ == "__main__":
    main()

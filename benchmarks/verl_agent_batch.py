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
    began = time.perf_counter()
    training, validation = make_envs(config)
    training.reset(None)
    start_s = time.perf_counter() - began
    generator = random.Random(0)
    digest = hashlib.sha256()
    seconds = []
    for _ in range(args.batches):
        began = time.perf_counter()
        play_batch(training, generator, digest)
        seconds.append(time.perf_counter() - began)
    found = {"start_s": start_s, "batch_s": median(seconds), "digest": digest.hexdigest(), **workers_memory()}
    training.close()
    validation.close()
    ray.shutdown()
    print(json.dumps(found))


if __name__ == "__main__":
    main()

"""A driver that holds 32 drop-in envs in Ray actors, with verl-agent's arguments, and prints what they saw."""

import json
import os
import sys

import ray

ACTORS, GROUP_SIZE = 32, 8


class Holder:
    def __init__(self, tagger, **arguments):
        import gym

        import web_agent_site.envs  # noqa: F401

        os.environ["SHOPFLOOR_TAGGER"] = tagger
        self.env = gym.make("WebAgentTextEnv-v0", **arguments)

    def goals(self):
        return self.env.server.goals

    def reset(self, task):
        return self.env.reset(session=task)[0], self.env.get_available_actions()

    def step(self, action):
        page, reward, done, _ = self.env.step(action)
        return page, self.env.get_available_actions(), reward, done


def main(address, products, attributes, tagger):
    ray.init(address=address, log_to_driver=False)
    holder = ray.remote(num_cpus=0.02)(Holder)
    arguments = {"observation_mode": "text", "num_products": None, "human_goals": False}
    files = {"file_path": products, "attr_path": attributes}
    groups = [number // GROUP_SIZE for number in range(ACTORS)]
    actors = [holder.remote(tagger, seed=group, **arguments, **files) for group in groups]
    goals = len(ray.get(actors[0].goals.remote()))
    observations = ray.get([actor.reset.remote(500 + group) for actor, group in zip(actors, groups, strict=True)])
    episodes = [{"seed": group, "task": 500 + group, "steps": []} for group in groups]
    for turn in range(3):
        # Each member of a group opens another result.
        choose = [
            lambda page, offered, member: f"search[{page.split(' [SEP] ')[2]}]",
            lambda page, offered, member: f"click[{offered['clickables'][2 + member]}]",
            lambda page, offered, member: "click[buy now]",
        ][turn]
        actions = [choose(*each[:2], number % GROUP_SIZE) for number, each in enumerate(observations)]
        observations = ray.get([actor.step.remote(action) for actor, action in zip(actors, actions, strict=True)])
        for episode, action, (page, _, reward, done) in zip(episodes, actions, observations, strict=True):
            episode["steps"].append([action, page, reward, done])
    print(json.dumps({"goals": goals, "episodes": episodes}))


if __name__ == "__main__":
    main(*sys.argv[1:])

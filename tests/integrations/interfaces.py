"""The three interfaces behind one small surface, and scripts to play through them."""

import gymnasium

from shopfloor.chat import Action, environment_registry
from web_agent_site.envs import WebAgentTextEnv


def right_purchase(shop, task):
    """The actions that buy a task's own product with the options asked for."""
    goal = shop.tasks[task]
    product = shop.pack.product(goal.asin)
    query = f"<q> {product.query}"
    turns = [each.asin for each in shop.search(query)].index(goal.asin) // 10
    clicks = [*["next >"] * turns, goal.asin, *goal.options, "buy now"]
    return [f"search[{query}]", *(f"click[{click}]" for click in clicks)]


def right_and_careless_purchase(shop):
    """A task, its right purchase, and the same without the last option."""
    task = next(goal.index for goal in shop.tasks if goal.options)
    actions = right_purchase(shop, task)
    return task, actions, [*actions[:-2], actions[-1]]


class DropIn:
    """Opens the pack that SHOPFLOOR_PROFILE names, as the other two do."""

    def __init__(self, mode="text", **settings):
        self.env = WebAgentTextEnv(observation_mode=mode, **settings)

    def reset(self, task=None):
        return self.env.reset(session=task)[0], self.env.get_available_actions()["clickables"]

    def step(self, action):
        page, reward, done, _ = self.env.step(action)
        return page, self.env.get_available_actions()["clickables"], reward, done


class Gymnasium:
    def __init__(self, mode="text", **settings):
        self.env = gymnasium.make("shopfloor:WebShop-v0", observation_mode=mode, **settings)

    def reset(self, task=None):
        page, info = self.env.reset(seed=7, options={"task_index": task})
        return page, info["available_actions"]["clickables"]

    def step(self, action):
        page, reward, done, _, info = self.env.step(action)
        return page, info["available_actions"]["clickables"], reward, done


class Conversation:
    def __init__(self, mode="text", **settings):
        self.env = environment_registry.get(observation_mode=mode, human_goals=False, max_steps=100, **settings)

    def reset(self, task=None):
        self.state, _ = self.env.reset(seed=7, options={"task_index": task})
        return self._seen(self.state.observation.prompt)

    def step(self, action):
        result = self.env.step(self.state, Action(text=action))
        self.state = result.next_state
        message = self.state.observation.messages[-1]["content"]
        return *self._seen(message), result.info["webshop_reward"], result.terminated

    def _seen(self, message):
        page = message.removeprefix(f"Instruction: {self.state.hidden.instruction}\n\n").rpartition("\n\nActions:")[0]
        return page, list(self.state.hidden.available_actions)


INTERFACES = [DropIn, Gymnasium, Conversation]


def play(interface, task, actions):
    return [interface.reset(task), *map(interface.step, actions)]

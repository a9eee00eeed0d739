"""Progress found the slow way: by trying every click and every stated search with the real `step`."""

import random

from msgspec import structs

from shopfloor.core.episode import Episode
from shopfloor.core.rules import Rules
from shopfloor.storefront.state import State
from shopfloor.suites.classic.progress import instruction_searches

BUY = "click[buy now]"
# No ranking has more than five pages, and `random_episode` starts no farther out than this.
LAST_PAGE = 8


class BruteForce:
    """The graph of one task's states. It knows nothing of rewards or routes but what stepping shows."""

    def __init__(self, shop, task, mode):
        self.shop = shop
        self.task = task
        self.rules = Rules(observation_mode="react" if mode == "react" else "text")
        self.searches = instruction_searches(shop.tasks[task].instruction)
        self.edges = {}
        self.products = {}

    def at(self, state):
        return Episode.restore(self.shop, state, self.rules, 0)

    def step(self, state, action):
        """The shop's own step, which draws no page. Only the react view has rules beyond it."""
        if self.rules.observation_mode != "react":
            return self.shop.step(state, action)
        episode = self.at(state)
        is_valid = episode.step(action).observation.valid
        return episode.state._replace(valid=is_valid)

    def moves(self, state):
        """By action, the next state. What was visited, and the order of choices, change no click and no reward."""
        if state not in self.edges:
            found = {}
            for action in [*(f"click[{name}]" for name in self.at(state).observation.clickables), *self.searches]:
                there = self.step(state, action)
                if there.valid and there.page_number <= LAST_PAGE:
                    found[action] = plain(there)
            self.edges[state] = found
        return self.edges[state]

    def best(self, state, steps_left):
        """The best reward, the fewest steps to it, and the set of first actions, by a breadth-first search."""
        if state.done:
            return state.reward, 0, set()
        best = (0.0, 0, set())
        level = {plain(state): None}
        seen = set(level)
        steps = 0
        # No reward is above 1.
        while level and steps != steps_left and best[0] < 1:
            steps += 1
            following = {}
            for here, firsts in level.items():
                for action, there in self.moves(here).items():
                    if there not in seen:
                        following.setdefault(there, set()).update(firsts or [action])
            seen.update(following)
            ends = {there: firsts for there, firsts in following.items() if there.done}
            reward = max((there.reward for there in ends), default=0.0)
            if reward > best[0]:
                best = reward, steps, set().union(*(ends[there] for there in ends if there.reward == reward))
            level = {there: firsts for there, firsts in following.items() if not there.done}
        return best

    def best_of_product(self, asin):
        """The most that any clicks on a product's page earn."""
        if asin not in self.products:
            states = [State(self.task, "", "item", asin=asin)]
            seen = set(states)
            for state in states:
                new = {there for there in self.moves(state).values() if there.asin == asin} - seen
                seen |= new
                states += [there for there in new if not there.done]
            self.products[asin] = max(state.reward for state in seen)
        return self.products[asin]

    def bought_now(self, state):
        episode = self.at(state)
        episode.step(BUY)
        return self.shop.outcome(episode.state)

    def milestones(self, state):
        full = max(self.best_of_product(self.shop.tasks[self.task].asin), 1e-9)
        on_item = state if state.done else state._replace(view="item")
        is_configured = state.asin is not None and self.bought_now(on_item).reward >= full
        shown = {state.asin} if state.asin else {there.asin for there in self.moves(plain(state)).values()} - {None}
        is_listed = is_configured or any(self.best_of_product(asin) >= full for asin in shown)
        return {
            "listed": is_listed,
            "open": is_listed and state.asin is not None,
            "configured": is_configured,
            "bought": is_configured and state.done,
        }


def plain(state):
    task, _, view, query, page_number, asin, options, _, _, done, reward, _ = state
    return State(task, "", view, query, page_number, asin, tuple(sorted(options)), (), True, done, reward)


def random_episode(shop, task, generator: random.Random):
    """An episode under random rules, after a mix of good, random and invalid actions."""
    mode = generator.choice(["text", "text", "text_rich", "react", "html", "url"])
    episode = Episode(shop, task, Rules(None, mode, generator.choice(["invalid", "counted", "free"])))
    words = episode.instruction.split()
    for _ in range(generator.choice([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7])):
        clicks = [f"click[{name}]" for name in episode.observation.clickables]
        other_search = f"search[{' '.join(generator.sample(words, min(3, len(words))))}]"
        astray = [other_search, "think[hm]", "click[nothing]", "click[next >]", "click[features]"]
        actions = generator.choices([episode.progress().best_actions, clicks, astray], [4, 4, 2])[0]
        episode.step(generator.choice(actions or [other_search]))
    steps_left = generator.choice([None, 0, 1, 2, 3, 3, 4, 4, 5, 5, 6, 7, 15])
    limit = None if steps_left is None else episode.steps + steps_left
    return Episode.restore(shop, episode.state, structs.replace(episode.rules, max_steps=limit), episode.steps)


def check(episode, brute=None):
    """Assert that every field is what brute force finds, and that each best action keeps its promise."""
    brute = brute or BruteForce(episode.suite, episode.task, episode.rules.observation_mode)
    progress = episode.progress()
    limit = episode.rules.max_steps
    expected = brute.best(episode.state, None if limit is None else limit - episode.steps)
    assert (progress.best_reward, progress.steps_to_go, set(progress.best_actions)) == expected
    assert len(set(progress.best_actions)) == len(progress.best_actions)
    now = brute.bought_now(episode.state)
    assert (progress.reward_now, progress.reward_parts) == (now.reward, now.parts)
    assert progress.milestones == brute.milestones(episode.state)
    for action in progress.best_actions:
        follower = episode.fork()
        follower.step(action)
        while not follower.over:
            follower.step(follower.progress().best_actions[0])
        assert (follower.state.reward, follower.steps - episode.steps) == (progress.best_reward, progress.steps_to_go)

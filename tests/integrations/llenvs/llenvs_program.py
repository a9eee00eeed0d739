"""A program as one writes it for llenvs. Only the import is shopfloor's. It prints what it saw, as JSON."""

import json
import sys

from shopfloor.chat import (
    Action,
    OpenAIBackend,
    SamplingParams,
    TagBasedExtractor,
    TrajectoryRunner,
    WebShopAdapter,
    environment_registry,
)


def through_the_registry(actions):
    env = environment_registry.get(name="webshop:text_rich", adapter="webshop", max_steps=15, num_products=1000)
    state, info = env.reset(options={"task_index": 0})
    for action in actions:
        result = env.step(state, Action(text=action))
        state = result.next_state
    return {
        "info": info,
        "prompt": state.observation.prompt,
        "roles": [message["role"] for message in state.observation.messages],
        "end": [result.terminated, result.truncated, result.done, result.info["done"], result.info["webshop_reward"]],
        "hidden": [state.hidden.task_index, state.hidden.episode_step, state.hidden.last_action],
    }


def through_the_adapter():
    adapter = WebShopAdapter()
    env = adapter.get_environment(
        name="webshop:text",
        observation_mode=None,
        max_steps=1,
        num_products=None,
        human_goals=True,
        answer_extractor=TagBasedExtractor(tag_name="action"),
        invalid_action_text="[invalid action]",
        invalid_action_observation="Use the tags.",
        advance_on_invalid="__invalid_action_noop__",
    )
    state, _ = env.reset(options={"task_index": 1})
    result = env.step(state, Action(text="search[I forgot the tags]"))
    return {
        "about": adapter.get_environment_info("webshop:text"),
        "end": [result.terminated, result.truncated, result.info["invalid_action_format"], result.info["action"]],
        "messages": result.next_state.observation.messages,
        "offered": result.next_state.hidden.available_actions,
    }


def with_a_model(address):
    runner = TrajectoryRunner(
        environment=environment_registry.get(name="webshop:text", adapter="webshop", max_steps=15),
        backend=OpenAIBackend(model="shopper", api_key="a key", base_url=address),
        sampling_params=SamplingParams(temperature=0.5, max_tokens=64),
        system_prompt="You shop.",
    )
    one, batch = runner.run_trajectory(task_index=0), runner.run_batch(task_indices=[0, 1])
    return {
        "one": [one.success, one.total_reward, len(one.trajectory)],
        "batch": [batch.success_rate, batch.mean_reward],
    }


if __name__ == "__main__":
    address, *actions = sys.argv[1:]
    print(json.dumps([through_the_registry(actions), through_the_adapter(), with_a_model(address)]))

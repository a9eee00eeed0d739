"""A beam search over forks of an episode, in which one model proposes actions and rates the branches.

    python examples/tree_search.py gpt-6-luna tree-search --tasks 0 1 2
    shopfloor report tree-search

OPENAI_BASE_URL names another server. The search never sees a reward: the page after a purchase prints it, so a branch
that has ended is rated without that page.
"""

import argparse
import re
from typing import NamedTuple

import shopfloor
from shopfloor.agents import OpenAIBackend, SamplingParams

PROPOSALS = 3
BEAM = 2
ACT = "You shop for a customer. Answer each page with one action: search[words] or click[button]."
RATE = "Rate from 0 to 10 how likely these steps are to end in the right purchase. Answer with the number alone."


class Branch(NamedTuple):
    episode: shopfloor.Episode
    messages: list
    rating: float = 0.0


def propose(model, messages):
    """The different actions in a few samples of the model."""
    request = [{"role": "system", "content": ACT}, *messages]
    replies = [model.complete(request, SamplingParams(temperature=1.0)).text for _ in range(PROPOSALS)]
    return dict.fromkeys(found[0] for reply in replies if (found := re.search(r"(search|click)\[.+\]", reply)))


def rate(model, messages):
    steps = "\n\n".join(message["content"] for message in messages)
    reply = model.complete([{"role": "user", "content": f"{steps}\n\n{RATE}"}], SamplingParams())
    number = re.search(r"\d+(\.\d+)?", reply.text)
    return float(number[0]) if number else 0.0


def expand(model, branch):
    for action in propose(model, branch.messages):
        episode = branch.episode.fork()
        page = episode.step(action).observation
        if page.valid:
            messages = [*branch.messages, {"role": "assistant", "content": action}]
            if not episode.terminated:
                messages.append({"role": "user", "content": page.text})
            yield Branch(episode, messages, rate(model, messages))


def search(model, episode):
    """The purchase that the model rates highest, or else the last branch that led the beam."""
    beam = [Branch(episode, [{"role": "user", "content": episode.observation.text}])]
    purchases = []
    while children := [child for branch in beam if not branch.episode.over for child in expand(model, branch)]:
        beam = sorted(children, key=lambda branch: -branch.rating)[:BEAM]
        purchases += [branch for branch in beam if branch.episode.terminated]
        if beam[0].episode.terminated:
            break
    return max(purchases or beam, key=lambda branch: branch.rating).episode


def main():
    parser = argparse.ArgumentParser(description="A beam search, recorded as a run.")
    parser.add_argument("model")
    parser.add_argument("output", help="the run's folder; a second call goes on with it")
    parser.add_argument("--tasks", type=int, nargs="+", help="default: the test split")
    args = parser.parse_args()
    model = OpenAIBackend(args.model)
    with shopfloor.record(args.output, name="beam search", tasks=args.tasks, resume=True) as recorder:
        for task in recorder.tasks_left:
            recorder.add(search(model, recorder.start(task)))
    run = recorder.run
    print(f"Score {run.score:.3f}, SR {run.success_rate:.1%}, {run.metrics['tokens']['total']:,} tokens")


if __name__ == "__main__":
    main()

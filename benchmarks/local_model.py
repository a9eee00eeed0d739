"""Episodes a minute of `--provider local`, beside those of a peer checkout, with a check that the replies are equal.

    git worktree add ../peer 665a3e0
    python -m benchmarks.local_model ../peer

Both play the same tasks greedily, with one thread each. They run side by side, so that they meet the same load, and
are compared by CPU time. Loading the model is not timed.
"""

import argparse
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

from benchmarks.measuring import ROOT, measure

PLAY = "import sys; from benchmarks.local_model import play; play(sys.argv[1])"


def play(settings):
    """Run in the process of one checkout, and print its times and replies."""
    import torch

    import shopfloor

    began = []

    def note_first_pass(*_):
        began.append(time.process_time())
        hook.remove()

    hook = torch.nn.modules.module.register_module_forward_pre_hook(note_first_pass)
    with tempfile.TemporaryDirectory() as folder:
        run = shopfloor.evaluate(**json.loads(settings), provider="local", temperature=0, output=folder, quiet=True)
        seconds = time.process_time() - began[0]
        episodes = sorted(run.trajectories, key=lambda each: each.task)
        replies = [
            [each.task, reply.text, reply.prompt_tokens, reply.completion_tokens]
            for each in episodes
            for reply in each.replies
        ]
    print(json.dumps({"seconds": seconds, "episodes": len(episodes), "replies": replies, "source": shopfloor.__file__}))


def result_of(checkout, settings):
    source = checkout.resolve() / "src"
    env = {"PYTHONPATH": source, "OMP_NUM_THREADS": 1, "CUDA_VISIBLE_DEVICES": ""}
    result = measure([sys.executable, "-c", PLAY, json.dumps(settings)], env=env).result
    if not Path(result["source"]).is_relative_to(source):
        sys.exit(f"{checkout} is not a checkout of shopfloor.")
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", type=Path, help="the checkout to compare with")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--profile", default="small")
    parser.add_argument("--concurrency", type=int, default=8)
    parser.add_argument("--max-tasks", type=int, default=8)
    parser.add_argument("--max-turns", type=int, default=4)
    parser.add_argument("--max-tokens", type=int, default=32)
    parser.add_argument("--history", type=int)
    settings = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    peer = settings.pop("peer")
    with ThreadPoolExecutor() as pool:
        before, now = pool.map(result_of, [peer, ROOT], [settings, settings | {"device": "cpu"}])

    old_rate, new_rate = (60 * each["episodes"] / each["seconds"] for each in (before, now))
    print("| | Peer | This checkout | Ratio |\n| --- | --- | --- | --- |")
    print(f"| Episodes a minute of CPU time | {old_rate:.2f} | {new_rate:.2f} | {new_rate / old_rate:.2f} |")
    pairs = list(zip_longest(before["replies"], now["replies"]))
    different = [(old, new) for old, new in pairs if old != new]
    prompt_tokens = sum(reply[2] for reply in now["replies"])
    reply_tokens = sum(reply[3] for reply in now["replies"])
    print(f"\n{len(pairs) - len(different)} of {len(pairs)} replies are equal.")
    print(f"The prompts have {prompt_tokens:,} tokens, and the replies have {reply_tokens:,}.")
    if different:
        sys.exit(f"The first replies that differ: {different[0]}")


if __name__ == "__main__":
    main()

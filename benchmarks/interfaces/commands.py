"""The CPU time and the peak memory of each whole command, at the usual size and at ten times that size."""

import json
import math
import shutil
import sys
from functools import cached_property, partial

import shopfloor
from benchmarks.interfaces.generated_files import write_shopify_export, write_site_log
from benchmarks.interfaces.workloads import drawn_scripts, flags_of, open_shop, save_scripts
from benchmarks.measuring import measure

SCALES = (1, 10)
EXPORT_FORMATS = ("chat", "art", "grpo", "dpo", "csv")
# So that the groups of `grpo` and the pairs of `dpo` are not empty.
FEWEST_TRIALS = 2
EXPORT_ROWS_PER_EPISODE = 10
EPISODES_PER_UPDATE = 100
MOST_MB_OF_STEPS = 250

# Has a program print what it used: samples of memory would miss a short peak, and getrusage counts the parent's.
USAGE = """
import atexit, json, os
def report():
    peak_mb = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    print(json.dumps({"cpu_s": sum(os.times()[:4]), "peak_mb": peak_mb}))
atexit.register(report)
"""
COMMAND_LINE = 'import runpy; runpy.run_module("shopfloor", run_name="__main__")'
READ_STEPS = """
import sys, shopfloor
run = shopfloor.open_run(sys.argv[1])
steps = sum(1 for _ in run.steps())
assert steps == round(run.metrics["average_steps"] * run.metrics["total_trials"])
"""
RECORD = """
import sys, shopfloor
saved = json.load(open(sys.argv[2]))
with shopfloor.record(sys.argv[1], tasks=sorted(dict(saved["scripts"])), **saved["settings"]) as recorder:
    for task, actions in saved["scripts"]:
        episode = recorder.start(task)
        for action in actions:
            episode.step(action)
        recorder.add(episode)
"""


def usage(program, *arguments):
    """The CPU seconds and the peak memory of a program, with its start."""
    return measure([sys.executable, "-c", USAGE + program, *arguments]).result


command = partial(usage, COMMAND_LINE)


class Commands:
    """The commands on one shop and at one size. Each method is a part, and gives its measurements by their names.

    A measurement that has `bare_s` played or read steps, which take the bare shop that many CPU seconds.
    """

    def __init__(self, settings, episodes, seed, folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        self.settings = settings
        self.episodes = episodes
        self.seed = seed
        self.folder = folder
        self.flags = flags_of(settings)
        # A shop may have too few tasks for the episodes.
        self.trials = max(FEWEST_TRIALS, math.ceil(episodes / len(open_shop(settings).tasks)))
        self.task_count = episodes // self.trials
        self.tasks = ["--split=all", f"--max-tasks={self.task_count}"]

    def _bare_seconds(self, scripts, name):
        path = save_scripts(self.folder / name, self.settings, scripts)
        timed = measure([sys.executable, "-m", "benchmarks.interfaces.steps", "bare", path]).result
        return timed["us"] * sum(len(actions) for _, actions in scripts) / 1e6

    @cached_property
    def _played(self):
        """The cost of a run of the random agent, which the other commands then read."""
        agent = ["--agent=random", f"--sampling-seed={self.seed}", f"--trials={self.trials}"]
        measured = command("run", self.folder / "run", *agent, *self.flags, *self.tasks)
        scripts = [(each.task, each.actions) for each in shopfloor.open_run(self.folder / "run").trajectories]
        return measured | {"bare_s": self._bare_seconds(scripts, "played.json")}

    def _on_the_run(self, *arguments, program=COMMAND_LINE):
        bare_seconds = self._played["bare_s"]
        return usage(program, *arguments, self.folder / "run") | {"bare_s": bare_seconds}

    @cached_property
    def _purchases(self):
        """Episodes that the oracle finishes, with the bare shop's time for them."""
        scripts = drawn_scripts(open_shop(self.settings), self.task_count, detour=5, seed=self.seed) * self.trials
        return scripts, {"bare_s": self._bare_seconds(scripts, "purchases.json")}

    def run(self):
        """A run, and resuming it when nothing is left to play."""
        return {"run": self._played, "run --resume": self._on_the_run("run", "--resume")}

    def results(self):
        """All that reads a run, apart from the exports."""
        found = {name: self._on_the_run(name) for name in ("report", "rescore")}
        found["compare"] = self._on_the_run("compare", self.folder / "run")
        found["steps()"] = self._on_the_run(program=READ_STEPS)
        if found["steps()"]["peak_mb"] >= MOST_MB_OF_STEPS:
            sys.exit(f"steps() must stay under {MOST_MB_OF_STEPS} MB.")
        return found

    def export(self):
        """Each format of `export`. The random agent earns nothing in the errands, so they give no pair for `dpo`."""
        formats = [name for name in EXPORT_FORMATS if name != "dpo" or self.settings["suite"] != "errands"]
        return {f"export --format {name}": self._on_the_run("export", "--format", name) for name in formats}

    def record(self):
        """A loop of one's own under `shopfloor.record`."""
        _, bare = self._purchases
        return {"record": usage(RECORD, self.folder / "recorded", self.folder / "purchases.json") | bare}

    def import_logs(self):
        """Importing the original site's log, which only the classic suite has."""
        if self.settings["suite"] != "classic":
            return {}
        scripts, bare = self._purchases
        log = write_site_log(self.folder / "log.jsonl", open_shop(self.settings), scripts)
        flags = [f"--profile={self.settings['profile']}", "--split=all", f"--output={self.folder / 'imported'}"]
        return {"import-logs": command("import-logs", log, *flags) | bare}

    def audit(self):
        """The audits that the suite has."""
        found = {"audit tasks": command("audit", "tasks", *self.flags, *self.tasks)}
        if self.settings["suite"] == "classic":
            found["audit reward"] = command("audit", "reward", f"--profile={self.settings['profile']}", *self.tasks)
        if self.settings["suite"] == "cart":
            flags = ["--near-misses", f"--profile={self.settings['profile']}"]
            found["audit checks"] = command("audit", "checks", *flags, *self.tasks)
        return found

    def dataset(self):
        """Writing tasks for a trainer."""
        return {"dataset": command("dataset", *self.flags, *self.tasks, f"--output={self.folder / 'tasks.parquet'}")}

    def train(self):
        """Both methods of training the feature policy, which plays only the classic suite."""
        if self.settings["suite"] != "classic":
            return {}
        updates = max(1, self.episodes // EPISODES_PER_UPDATE)
        flags = flags_of({"profile": self.settings["profile"], "updates": updates, "eval_tasks": 20})
        return {
            f"train {method}": command("train", method, *flags, f"--output={self.folder / method}")
            for method in ("imitation", "rl")
        }

    def data_import(self):
        """Importing a generated Shopify export, which depends on no shop."""
        rows = EXPORT_ROWS_PER_EPISODE * self.episodes
        export = write_shopify_export(self.folder / "export.csv", rows, self.seed)
        return {"data import": command("data", "import", "export", "--products", export)}


COMMANDS = {
    "run": Commands.run,
    "results": Commands.results,
    "export": Commands.export,
    "record": Commands.record,
    "import-logs": Commands.import_logs,
    "audit": Commands.audit,
    "dataset": Commands.dataset,
    "train": Commands.train,
    "import": Commands.data_import,
}


def time_commands(settings, parts, episodes, seed, folder):
    """By each command's name, its measurements at the two sizes."""
    found = {}
    for scale in SCALES:
        commands = Commands(settings, scale * episodes, seed, folder)
        for part in parts:
            for name, measured in COMMANDS[part](commands).items():
                print(f"  {name}, {commands.episodes:,} episodes: {json.dumps(measured)}", file=sys.stderr)
                found.setdefault(name, []).append(measured | {"episodes": commands.episodes})
    shutil.rmtree(folder)
    return found

from dataclasses import replace
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def config():
    """The sample, with so few tasks to evaluate on that a training takes a moment."""
    from shopfloor.training.config import make_config

    whole = make_config(profile="sample")
    return replace(whole, eval_tasks=whole.eval_tasks[:6])


@pytest.fixture(scope="session")
def stored():
    """A policy as the first release wrote it, by imitation on the sample. Never write it anew."""
    return Path(__file__).with_name("version1.safetensors")


@pytest.fixture
def cli(capsys):
    """Run a command in this process, since importing torch anew would take most of each test's time."""
    from shopfloor.cli import _shopfloor

    def run(*arguments):
        _shopfloor([*map(str, arguments)], standalone_mode=False)
        return capsys.readouterr()

    return run

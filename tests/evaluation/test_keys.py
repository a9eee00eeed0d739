"""A key reaches the service that it is for, and no file or output."""

import base64
import json
import shlex
import sys

import pytest

from shopfloor.agents.errors import SetupError
from shopfloor.errors import UsageError
from shopfloor.storage.redaction import redacted, redacted_words, without_known_secrets
from tests.agents.services import Says, error, shopper
from tests.evaluation.runs import keep_episodes, play, play_model, played
from tests.support import ROOT, needs, run_cli

ENVIRONMENT = {
    "OPENAI_API_KEY": "hush-environment-1",
    "ELIZA_BENCH_TOKEN": "hush-environment-2",
    "OTHER_SECRET": 'hush/"environment"-3',
}
LEAKING_AGENT = """
import os


class Leaking:
    def act(self, observation):
        observation.memory["notes"] = os.environ["OTHER_SECRET"]
        if observation.turn:
            raise RuntimeError(f"{os.environ['OTHER_SECRET']} and sk-hush-in-the-code are wrong")
        return f"search[{os.environ['OPENAI_API_KEY']}]"
"""
# It prints all that it was given, connects, and crashes.
LEAKING_PROGRAM = """
import os, sys
from tests.integrations.mcp.program import ask
print(*sys.argv, *os.environ.values(), "api_key=hush-from-a-file", sep="\\n")
ask("tools/call", name="search", arguments={"query": os.environ["OPENAI_API_KEY"]})
sys.exit(1)
"""


def everything_said(folder, *flags, status):
    """What a run and each command that reads it print and write."""
    env = ENVIRONMENT | {"PYTHONPATH": ROOT}
    done = [run_cli("run", "--max-tasks", 2, *flags, folder, env=env, status=status)]
    if (folder / "episodes.jsonl").exists():
        done += [run_cli("report", folder, "--json"), run_cli("export", folder, "--format", "csv")]
    if status == 0:
        done += [run_cli("export", folder, "--format", "art", "--our-prompt"), run_cli("compare", folder, folder)]
    files = [path.read_text("utf-8") for path in folder.rglob("*") if path.is_file()]
    return "".join([*files, *(each.stdout + each.stderr for each in done)])


def echo(request):
    return f"{request.path} {dict(request.headers)} {request.body}".replace("Instruction", "")


@pytest.mark.parametrize(("answer", "status"), [("replies", 0), ("fails", 3), ("refuses", 1)])
def test_no_key_of_a_model_s_run_is_kept(tmp_path, service, answer, status):
    needs("pydantic_ai")
    (tmp_path / "prompt.j2").write_text("sk-hush-in-the-template {{ page }}")
    body = {"api_key": "hush-body-1", "headers": {"Authorization": "token hush-body-2"}, "note": "sk-hush-body-3"}
    body["api_keys"] = ["hush-body-5"]
    keys = f"hush-query-1 {ENVIRONMENT['OPENAI_API_KEY']} sk-hush-in-the-prompt"
    service.policy = {
        "replies": lambda request: Says(f"{keys}\n{shopper(request).text}"),
        "fails": lambda request: error(500, f"{keys} {request.body['api_key']} {echo(request)}"),
        "refuses": lambda request: error(401, f"hush-password-1 {request.body['headers']} {echo(request)}"),
    }[answer]
    address = service.address.replace("//", "//me:hush-password-1@") + "/v1?code=hush-query-1"
    flags = ["--model", "tiny", "--base-url", address, "--extra-body", json.dumps(body), "--retries", 0]
    flags += ["--system-prompt", "Use sk-hush-in-the-prompt", "--prompt-template", tmp_path / "prompt.j2"]
    said = everything_said(tmp_path / "run", *flags, status=status)
    assert "hush" not in said
    assert base64.b64encode(b"me:hush-password-1").decode() not in said
    assert service.requests[0].path == "/v1/chat/completions?code=hush-query-1"
    assert body.items() <= service.requests[0].body.items()


def test_no_key_of_the_bridge_is_kept(tmp_path, service):
    service.policy = lambda request: Says(echo(request))
    flags = ["--bridge", "--base-url", f"{service.address}?key=hush-query-2", "--max-turns", 1]
    assert "hush" not in everything_said(tmp_path / "run", *flags, status=0)
    assert service.requests[0].path == "/api/benchmark/health?key=hush-query-2"


def test_no_key_of_an_agent_class_is_kept(tmp_path):
    (tmp_path / "leaking.py").write_text(LEAKING_AGENT)
    said = everything_said(tmp_path / "run", "--agent", f"{tmp_path}/leaking.py:Leaking", status=3)
    assert ("hush" in said, "[hidden] and [hidden] are wrong" in said) == (False, True)


def test_no_key_of_a_program_is_kept(tmp_path):
    needs("mcp")
    (tmp_path / "leaking.py").write_text(LEAKING_PROGRAM)
    keys = ["-k", "sk-hush-word-1", "-k", "hush-word-2", "-H", "Authorization: token hush-word-3", "--token", "hush44"]
    keys += ["-H", "x-api-key: hush-word-5", "http://localhost/?key=hush-word-6", "hush" + "0123456789" * 3]
    command = shlex.join([sys.executable, str(tmp_path / "leaking.py"), *keys])
    said = everything_said(tmp_path / "run", "--command", command, status=3)
    assert ("hush" in said, "api_key=[hidden]" in said) == (False, True)


@pytest.mark.parametrize(
    "flags",
    [
        ["--command", "API_KEY=hush-word-7 python"],
        ["--command", "python", "sk-hush-word-8"],
        ["--model", "tiny", "--extra-body", "{api_key: hush-body-4}"],
        ["--model", "tiny", "--base-url", "sk-hush-address"],
        ["--agent", "sk-hush-as-a-name"],
    ],
)
def test_a_refusal_quotes_no_key(tmp_path, flags):
    assert "hush" not in everything_said(tmp_path, *flags, status=2)


def test_a_resume_asks_for_the_setting_that_held_a_key_and_takes_a_new_key(tmp_path, service):
    needs("pydantic_ai")
    play_model(tmp_path, service, extra_body={"api_key": "the-first-key", "top_k": 2})
    keep_episodes(tmp_path, 1)
    with pytest.raises(UsageError, match="Give --extra-body again"):
        play(tmp_path, resume=True)
    with pytest.raises(UsageError, match="changed settings: extra body"):
        play(tmp_path, resume=True, extra_body={"api_key": "the-first-key", "top_k": 3})
    assert play(tmp_path, resume=True, extra_body={"api_key": "the-second-key", "top_k": 2}).complete
    assert service.requests[-1].body["api_key"] == "the-second-key"


def test_what_is_no_secret_stays(monkeypatch):
    for name, value in {"OPENAI_API_KEY": "ollama", "DB_PASSWORD": "123456", "SSH_KEY": sys.executable}.items():
        monkeypatch.setenv(name, value)
    words = [sys.executable, "--max-tokens", "512", "-k", "5", "--no-auth", "--model", "ollama/qwen3:8b", "task-list"]
    assert redacted_words(words) == words
    setting = {"eos_token": "</s>", "prompt_cache_key": "shop", "max_tokens": 9, "note": "The key: be brief."}
    assert redacted(setting) == setting
    page = "key=brass, model sk-12345678, item 123456"
    assert without_known_secrets(page) == page


def test_a_variable_that_only_sounds_secret_changes_no_episode(tmp_path, monkeypatch):
    settings = {"agent": "rule", "reward": "strict-graded"}
    plain = play(tmp_path / "plain", **settings)
    values = ["has_search_bar", "click[buy now]", "strict-graded", "Back to Search", plain.trajectories[0].task_id]
    for number, value in enumerate(values):
        monkeypatch.setenv(f"SORT_KEY_{number}", value)
    assert played(play(tmp_path / "run", **settings)) == played(plain)
    run_cli("rescore", tmp_path / "run")


@pytest.mark.parametrize("value", ["hf_" + "aBc" * 11, "123e4567-e89b-12d3-a456-426614174000", "Zm9vYmFyYmF6cXV4"])
def test_a_random_value_is_hidden_in_replies_under_any_secret_name(monkeypatch, value):
    monkeypatch.setenv("VENDOR_TOKEN", value)
    assert without_known_secrets({"text": f"It is {value}."}) == {"text": "It is [hidden]."}


def test_an_episode_whose_action_lost_a_key_is_not_resumed_on_another_page(tmp_path, monkeypatch):
    class Careless:
        def act(self, observation):
            return ["search[rust resistant lantern]"][observation.turn]

    monkeypatch.setenv("DB_PASSWORD", "rust resistant lantern")
    assert not play(tmp_path, agent=Careless, max_tasks=1).complete
    with pytest.raises(SetupError, match="held a key"):
        play(tmp_path, agent=Careless, resume=True, max_tasks=1)

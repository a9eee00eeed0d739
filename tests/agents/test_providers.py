"""Reasoning models at each provider, through its official client."""

import base64
import json
import sys

import pytest

from shopfloor import evaluate
from shopfloor.agents import SetupError
from shopfloor.agents.models.remote import PROVIDERS
from shopfloor.core.settings import flag_of
from shopfloor.errors import UsageError
from shopfloor.evaluation.run_config import RunConfig
from tests.agents.services import Raw, Says, error, is_probe, shopper
from tests.evaluation.runs import actions, keep_episodes, play, play_model
from tests.support import needs

MODELS = {
    "openai": "tiny",
    "openai-responses": "gpt-6-luna",
    "anthropic": "claude-sonnet-4-6",
    "google": "gemini-3.1-pro-preview",
    "openrouter": "deepseek/tiny",
}


@pytest.fixture(autouse=True)
def library():
    needs("pydantic_ai")


@pytest.fixture(params=MODELS)
def provider(request):
    return request.param


@pytest.fixture
def run(tmp_path, service, provider):
    return lambda **options: play_model(tmp_path, service, provider, model=MODELS[provider], max_tasks=1, **options)


class Reasoner:
    """Signs its reasoning, and refuses a conversation that does not bring all of it back."""

    def __init__(self):
        self.given = []

    def __call__(self, request):
        if not all(text in json.dumps(request.body) for text in self.given):
            return error(400, "The reasoning must be passed back.")
        says, reasoning = shopper(request), f"Thought {len(self.given)}: not click[buy now]."
        signature = base64.b64encode(f"sign{len(self.given):05}".encode()).decode()
        # A compatible server signs only tool calls.
        is_signed = says.calls or request.body.get("model") != "tiny"
        self.given += [reasoning, signature] if is_signed else [reasoning]
        return says._replace(reasoning=reasoning, signature=signature)


@pytest.mark.parametrize("style", ["actions", "react", "tools"])
def test_a_reply_goes_back_whole_also_after_a_resume(tmp_path, service, provider, run, style):
    reasoner = Reasoner()
    service.policy = lambda request: error(503) if len(service.requests) == 3 else reasoner(request)
    if (provider, style) == ("openai", "tools") and sys.version_info < (3, 11):
        with pytest.raises(SetupError, match=r"Python 3\.11"):
            run(style=style)
        return
    assert not run(style=style, retries=0).complete
    (episode,) = play(tmp_path, resume=True).trajectories
    assert (episode.ended, episode.turns, len(service.requests)) == ("done", 3, 4)
    assert episode.replies[0].reasoning.startswith("Thought 0")
    counts = {(r.prompt_tokens, r.cached_tokens, r.completion_tokens, r.reasoning_tokens) for r in episode.replies}
    assert counts == {(10, 4, 2, 1)}


def test_an_aborted_generation_is_retried_and_a_cut_off_one_spends_the_turn(service, run):
    service.script += [Says("search[lost]", finish="abort"), Says(finish="length", reasoning="Hm", signature="c2ln")]
    (episode,) = run().trajectories
    assert [step.fault for step in episode.steps] == ["cut_off", None, None, None]
    assert (episode.ended, len(service.requests)) == ("done", 5)


def test_no_token_limit_is_sent_unless_the_service_needs_one(service, provider, run):
    run()
    sent = json.dumps(service.requests[0].body).lower()
    assert ('tokens"' in sent, "32000" in sent) == (provider == "anthropic",) * 2


def test_the_effort_and_the_extra_body_are_sent_and_recorded(service, run):
    settings = run(reasoning_effort="low", extra_body={"made_up": {"on": True}}).metrics["settings"]
    assert (settings["reasoning_effort"], settings["extra_body"]) == ("low", {"made_up": {"on": True}})
    assert service.requests[0].body["made_up"] == {"on": True}
    assert '"low"' in json.dumps(service.requests[0].body).lower()


def test_an_effort_that_would_not_be_sent_stops_the_run(tmp_path, service):
    with pytest.raises(SetupError, match="--reasoning-effort"):
        play_model(tmp_path, service, "google", model="gemma-2", reasoning_effort="high")


@pytest.mark.skipif(sys.version_info < (3, 11), reason="that pydantic-ai does not know the model")
def test_a_model_whose_tools_need_the_responses_api_gets_it(tmp_path, service):
    play_model(tmp_path, service, model="gpt-6-luna", style="tools", max_tasks=1)
    assert {request.path for request in service.requests} == {"/v1/responses"}
    with pytest.raises(SetupError, match="Leave out --temperature"):
        play_model(tmp_path / "named", service, model="gpt-6-luna", temperature=0)


@pytest.mark.parametrize(
    ("options", "field", "advice"),
    [
        ({"max_tokens": 9000}, "max_tokens", "without --max-tokens"),
        ({"temperature": 0}, "temperature", "without --temperature"),
        ({"reasoning_effort": "max"}, "reasoning_effort", "without --reasoning-effort"),
        ({"extra_body": '{"top_k": 2}'}, "top_k", "without --extra-body"),
        ({"style": "tools"}, "tools", "--style actions, or --provider openai-responses"),
    ],
)
def test_a_refused_setting_is_named_and_the_folder_stays_usable(tmp_path, service, options, field, advice):
    service.policy = lambda request: error(400, "Nein.") if field in request.body else shopper(request)
    with pytest.raises(SetupError, match=f"Nein.*{advice}"):
        play_model(tmp_path, service, max_tasks=50, **options)
    assert sum(not is_probe(request) for request in service.requests) <= 2
    assert play_model(tmp_path, service, resume=True, max_tasks=1).metrics["endings"] == {"done": 1}


def test_no_temperature_is_sent_unless_one_is_named(service, run):
    assert run().metrics["settings"]["temperature"] is None
    assert "temperature" not in json.dumps([request.body for request in service.requests])


@pytest.mark.parametrize(("provider", "model"), [("google", "gemini-2.5-flash"), ("anthropic", "claude-sonnet-4-6")])
def test_a_named_temperature_is_sent(tmp_path, service, provider, model):
    play_model(tmp_path, service, provider, model=model, max_tasks=1, temperature=0.5)
    assert '"temperature": 0.5' in json.dumps(service.requests[0].body)


@pytest.mark.parametrize("was_refused", [False, True])
def test_a_run_of_version_2_resumes_with_the_temperature_and_the_provider_that_it_had(tmp_path, service, was_refused):
    play_model(tmp_path, service, model="claude-behind-a-gateway")
    keep_episodes(tmp_path, 1)
    header = json.loads((tmp_path / "run.json").read_text())
    del header["code"], header["edits"], header["options"]["provider"]
    header["settings"]["agent"]["temperature"] = 0.0
    (tmp_path / "run.json").write_text(json.dumps(header | {"version": 2}))
    mark = f'"without_temperature":{json.dumps(was_refused)},"message":'
    (tmp_path / "episodes.jsonl").write_text((tmp_path / "episodes.jsonl").read_text().replace('"message":', mark))
    service.requests.clear()
    expected = None if was_refused else 0
    assert play(tmp_path, resume=True).metrics["settings"]["temperature"] == expected
    assert {request.body.get("temperature") for request in service.requests} == {expected}


@pytest.mark.parametrize("style", ["actions", "tools"])
@pytest.mark.parametrize(
    ("provider", "model", "options", "marks"),
    [
        ("anthropic", "claude-sonnet-4-6", {}, 1),
        ("openrouter", "anthropic/claude-sonnet-4.6", {}, 1),
        ("anthropic", "claude-sonnet-4-6", {"history": 1}, 0),
        ("openrouter", "google/gemini-2.5-flash", {}, 0),
    ],
)
def test_anthropic_is_asked_to_cache_a_history_that_only_grows(
    tmp_path, service, provider, model, options, marks, style
):
    play_model(tmp_path, service, provider, model=model, max_tasks=1, style=style, **options)
    for body in (request.body for request in service.requests):
        assert [json.dumps(part).count("cache_control") for part in (body, body["messages"][-1])] == [marks, marks]


@pytest.mark.parametrize(
    ("provider", "model"),
    [("google", "gemini-2.5-pro"), ("google", "gemini-3-flash-preview"), ("openai-responses", "o3")],
)
def test_no_reasoning_is_refused_for_a_model_that_always_reasons(tmp_path, service, provider, model):
    with pytest.raises(SetupError, match="still reasons with --reasoning-effort none"):
        play_model(tmp_path, service, provider, model=model, reasoning_effort="none")
    assert service.requests == []


@pytest.mark.parametrize("reply", [Says("search[mug]", reasoning="Hm."), Says("<think>Hm.</think>search[mug]")])
def test_no_reasoning_is_refused_once_a_reply_has_some(tmp_path, service, reply):
    service.script += [Says("<think>\n\n</think>search[mug]"), reply]
    with pytest.raises(SetupError, match="still reasons"):
        play_model(tmp_path, service, reasoning_effort="none")
    assert len(service.requests) == 2


def test_the_wait_in_google_s_error_is_kept(tmp_path, service):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1s"}]
    limit = Raw(429, {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": details}})
    service.policy = lambda request: limit if request.time < service.requests[0].time + 1.5 else shopper(request)
    assert play_model(tmp_path, service, "google", model=MODELS["google"], max_tasks=1, retries=1).complete


def test_reasoning_in_the_text_goes_back_there(tmp_path, service):
    service.script.append(Says(text := "<think>click[a]?</think>\n\nsearch[mug]"))
    assert actions(play_model(tmp_path, service, max_tasks=1, max_turns=2).trajectories[0])[0] == "search[mug]"
    assert service.requests[1].body["messages"][2] == {"role": "assistant", "content": text}


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"model": "claude-haiku-5-5"}, "anthropic"),
        ({"model": "gemini-3.8-flash"}, "google"),
        ({"model": "gemini-3.8-flash", "base_url": "http://127.0.0.1:9/v1", "provider": "openai"}, "openai"),
    ],
)
def test_the_provider_follows_from_the_model_s_name(service, options, kind):
    settings = RunConfig.from_settings(**options)
    assert (settings.agent.kind, settings.agent.max_tokens, settings.timeout_ms) == (kind, None, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra_body": "{top_k: 2}"}, "not JSON"),
        ({"extra_body": '{"a": NaN}'}, "not JSON"),
        ({"extra_body": "[1]"}, "not a JSON object"),
        ({"extra_body": {"stream": True}}, "cannot set 'stream'"),
        ({"reasoning_effort": "some"}, "minimal, low"),
        ({"max_cost": -1}, "--max-cost must be"),
    ],
)
def test_bad_flags_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        RunConfig.from_settings(model="tiny", **options)


@pytest.mark.parametrize("model", ["claude-haiku-5-5", "gemini-3.8-flash"])
def test_a_provider_that_is_in_doubt_is_asked_for(tmp_path, service, model):
    with pytest.raises(UsageError, match=r"Add --provider (anthropic|google) .* or --provider openai"):
        play(tmp_path, model=model, base_url=service.address)
    assert service.requests == []


def test_a_sampling_seed_is_sent_or_refused_before_anything_is_played(tmp_path, service, provider):
    def run(name, **options):
        play_model(tmp_path / name, service, provider, model=MODELS[provider], max_tasks=2, trials=2, **options)
        seeds = [request.body.get("generationConfig", request.body).get("seed") for request in service.requests]
        service.requests.clear()
        return seeds

    if provider in ("anthropic", "openai-responses"):
        with pytest.raises(SetupError, match=r"has no seed, so --sampling-seed.*repeat the run under one --name"):
            run("first", sampling_seed=0)
        assert not service.requests
    else:
        seeds = run("seeded", sampling_seed=0)
        assert seeds == run("same", sampling_seed=0)
        assert len({*seeds, *run("other", sampling_seed=1)}) == 2 * len(seeds) == 24
        assert max(seeds) < 2 ** (31 if provider == "google" else 32)
    assert set(run("first")) == {None}


@pytest.mark.parametrize(("provider", "model"), [("openai", "gpt-6-luna"), ("openrouter", "anthropic/claude-opus-4.6")])
def test_a_model_that_is_served_by_an_api_with_no_seed_refuses_one(tmp_path, service, monkeypatch, provider, model):
    monkeypatch.setitem(PROVIDERS, provider, PROVIDERS[provider]._replace(hosted=f"{service.address}/v1"))
    monkeypatch.setenv(PROVIDERS[provider].key_variables[0], "none")
    with pytest.raises(SetupError, match="has no seed"):
        play_model(tmp_path, service, provider, model=model, sampling_seed=0)
    assert not service.requests


@pytest.mark.parametrize(
    ("provider", "setting", "body"),
    [
        ("openai", {"temperature": 0.9}, {"top_p": 0.5, "temperature": 0.1}),
        ("openai", {"temperature": 0}, {"temperature": None}),
        ("openai", {"max_tokens": 50}, {"max_completion_tokens": 9}),
        ("openai-responses", {"reasoning_effort": "low"}, {"reasoning": {"summary": "auto"}}),
        ("anthropic", {"system_prompt": "Buy."}, {"system": "Do not buy."}),
        ("google", {"max_tokens": 50}, {"generationConfig": {"maxOutputTokens": 9}}),
        ("local", {"temperature": 0.9}, {"do_sample": False}),
    ],
)
def test_a_setting_that_the_extra_body_would_replace_is_refused(tmp_path, provider, setting, body):
    (name,) = setting
    address = {} if provider == "local" else {"base_url": "http://127.0.0.1:9/v1"}
    with pytest.raises(UsageError, match=f"would replace {flag_of(name)}"):
        evaluate(model="tiny", provider=provider, extra_body=body, output=tmp_path / "run", **address, **setting)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("provider", "style", "body", "replaced"),
    [
        ("openai", "tools", {"tools": []}, "the suite's tools"),
        ("anthropic", "actions", {"system": "Do not buy."}, "--system-prompt"),
    ],
)
def test_the_extra_body_cannot_replace_what_the_run_records(tmp_path, service, provider, style, body, replaced):
    with pytest.raises(UsageError, match=f"would replace {replaced}"):
        play_model(tmp_path, service, provider, style=style, extra_body=body)
    assert not service.requests


def test_a_field_that_replaces_no_given_setting_is_sent(tmp_path, service):
    body = {"temperature": 0.1, "thinking": {"type": "enabled"}, "tools": [{"type": "web_search"}]}
    play_model(tmp_path, service, max_tasks=1, reasoning_effort="low", extra_body=body)
    assert service.requests[0].body.items() >= (body | {"reasoning_effort": "low"}).items()


def test_a_seed_that_cannot_hold_is_named(tmp_path, service):
    with pytest.raises(SetupError, match="out of --extra-body"):
        play_model(tmp_path, service, sampling_seed=0, extra_body={"seed": 5})
    service.policy = lambda request: error(400, "Unknown field") if "seed" in request.body else shopper(request)
    with pytest.raises(SetupError, match="accepts one without --sampling-seed"):
        play_model(tmp_path, service, sampling_seed=0)

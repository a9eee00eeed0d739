"""The official clients, against a server that fails in every way."""

import asyncio
import json
import socket
import sys
import threading
import time
from email.utils import formatdate

import pytest

from shopfloor.agents import AgentError, AnthropicBackend, OpenAIBackend, SamplingParams, ServiceError, SetupError
from shopfloor.agents.clock import Clock
from shopfloor.agents.errors import OutOfTimeError
from shopfloor.agents.models.service import RequestError
from shopfloor.errors import UsageError
from shopfloor.evaluation.threads import run_to_end
from tests.agents.services import DROP, HANG, Raw, Says, error
from tests.support import needs

KEY = "sk-a-made-up-key"
MESSAGES = [{"role": "system", "content": "Shop."}, {"role": "user", "content": "A page"}]
BACKENDS = {"openai": OpenAIBackend, "anthropic": AnthropicBackend}


@pytest.fixture(params=BACKENDS)
def backend_class(request):
    needs("pydantic_ai")
    return BACKENDS[request.param]


@pytest.fixture
def ask(backend_class, service):
    def ask(*answers, **options):
        service.script.extend(answers)
        return backend_class("tiny", KEY, f"{service.address}/v1", **options).complete(MESSAGES, SamplingParams())

    return ask


def test_a_reply_has_its_text_its_tokens_and_the_raw_answer(ask, service):
    reply = ask(Says("click[red]"))
    assert (reply.text, reply.finish_reason, reply.prompt_tokens, reply.completion_tokens) == (
        "click[red]",
        "stop",
        10,
        2,
    )
    assert "click[red]" in json.dumps(reply.raw)
    (request,) = service.requests
    limit = {"/v1/chat/completions": None, "/v1/messages": 32_000}[request.path.partition("?")[0]]
    assert (request.body["model"], request.body.get("max_tokens")) == ("tiny", limit)
    assert KEY in (request.headers["x-api-key"] or request.headers["authorization"])


def test_passing_faults_are_tried_again(ask, service):
    faults = [error(429), error(500), error(529), DROP, Raw(200, "<html>"), Raw(200, ""), Raw(200, {}), Raw(200, '{"a')]
    assert ask(*faults, Says("ok"), max_retries=8).text == "ok"
    assert len(service.requests) == 9


def test_a_request_that_hangs_is_given_up_and_sent_once_more(ask, service):
    assert ask(HANG, Says("ok"), timeout=3).text == "ok"
    service.requests.clear()
    service.policy = lambda _: HANG
    with pytest.raises(ServiceError, match=r"failed 2 time.*--request-timeout"):
        ask(timeout=0.3, max_retries=10)


def test_every_wait_for_a_result_has_a_timeout_so_that_ctrl_c_ends_it_on_windows(ask, service, monkeypatch):
    timeouts = []
    wait = threading.Condition.wait

    def noting(condition, timeout=None):
        # Starting a thread waits only until it runs.
        if threading.current_thread() is threading.main_thread() and sys._getframe(2).f_code.co_name != "start":
            timeouts.append(timeout)
        return wait(condition, timeout)

    monkeypatch.setattr(threading.Condition, "wait", noting)
    ask(error(429, Retry_After=0.3), Says("ok"))
    run_to_end(asyncio.sleep(0.3))
    assert timeouts
    assert None not in timeouts


def test_retries_end_in_a_failure_of_the_service(ask, service):
    with pytest.raises(ServiceError, match=r"failed 3 time.*HTTP 503"):
        ask(*[error(503)] * 9, max_retries=2)
    assert len(service.requests) == 3


def test_retry_after_is_honoured(ask, service):
    ask(error(429, Retry_After="0.4"), Says("ok"))
    assert service.requests[1].time - service.requests[0].time >= 0.4


def test_retry_after_in_each_spelling():
    def wait(**headers):
        return RequestError("", 429, {name.replace("_", "-"): value for name, value in headers.items()}).retry_after

    assert [wait(retry_after=text) for text in ("7", "-1", "soon", "nan", "1e99")] == [7, 0, None, None, 3600]
    assert wait(retry_after_ms="250", retry_after="1") == 0.25
    assert wait(retry_after=formatdate(time.time() + 1000, usegmt=True)) == pytest.approx(1000, abs=100)


def test_the_episode_s_clock_ends_a_hang(ask):
    with Clock(0.3).as_current(), pytest.raises(OutOfTimeError):
        ask(HANG)


def test_waiting_to_retry_is_not_on_the_clock(ask):
    with (clock := Clock(1000)).as_current():
        began = time.monotonic()
        ask(error(429, Retry_After=0.5), Says("ok"))
    assert clock.used <= time.monotonic() - began - 0.4


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (error(401, f"Incorrect key: {KEY}"), "API_KEY"),
        (error(403, "Votre clé est suspendue."), "API_KEY"),
        (Raw(400, {"error": {"status": "INVALID_ARGUMENT", "details": [{"reason": "API_KEY_INVALID"}]}}), "API_KEY"),
        (error(404), "no such model"),
        (error(402), "no credit"),
        (error(429, code="insufficient_quota"), "no credit"),
        (Raw(429, {"error": {"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]}}), "quota"),
        (Raw(200, {"error": {"code": 402, "message": "From a gateway"}}), "no credit"),
    ],
)
def test_faults_of_the_account_are_not_tried_again(ask, service, answer, advice):
    with pytest.raises(SetupError, match=advice) as raised:
        ask(answer)
    assert len(service.requests) == 1
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    "answer",
    [error(400, "Zu lang."), error(413), error(422, "rate limit"), error(403, code="content_policy_violation")],
)
def test_a_refusal_is_the_prompt_s_fault_only_if_a_trivial_prompt_passes(ask, service, answer):
    service.policy = lambda request: answer if "A page" in str(request.body) else Says("OK")
    with pytest.raises(AgentError, match=f"HTTP {answer.status}"):
        ask()
    service.policy = lambda _: answer
    with pytest.raises(SetupError, match=f"refuses every request .HTTP {answer.status}"):
        ask()


def test_an_address_where_nothing_listens(backend_class, service):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        backend = backend_class("tiny", KEY, f"http://me:password@127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(SetupError, match=r"Nothing answers at http://127\.0\.0\.1"):
            backend.complete(MESSAGES, SamplingParams())


def test_a_missing_key_or_a_malformed_address_is_refused_before_any_request(backend_class, service):
    with pytest.raises(SetupError, match="no key"):
        backend_class("tiny")
    for address in (service.address.removeprefix("http://"), "http://127.0.0.999/v1", "http://local..host/v1"):
        with pytest.raises(UsageError, match="not an HTTP address"):
            backend_class("tiny", KEY, address)


@pytest.mark.parametrize(("model", "name"), [("tiny", "max_tokens"), ("gpt-6-luna", "max_completion_tokens")])
def test_the_token_limit_has_the_name_that_the_model_takes(service, model, name):
    needs("pydantic_ai")
    OpenAIBackend(model, base_url=service.address).complete(MESSAGES, SamplingParams(max_tokens=7))
    assert {key: value for key, value in service.requests[0].body.items() if "tokens" in key} == {name: 7}


def test_complete_works_inside_an_event_loop_and_acomplete_in_several(backend_class, service):
    backend = backend_class("tiny", KEY, service.address)

    async def both():
        return backend.complete(MESSAGES, SamplingParams()), await backend.acomplete(MESSAGES, SamplingParams())

    assert [reply.text for _ in range(2) for reply in asyncio.run(both())] == ["OK"] * 4


def test_a_lone_surrogate_is_sent_as_json(backend_class, service):
    service.script.append(Says("ok"))
    backend_class("tiny", KEY, service.address).complete([{"role": "user", "content": "é \ud83d"}], SamplingParams())
    (request,) = service.requests
    assert request.headers["content-type"] == "application/json"
    assert "é ?" in str(request.body["messages"])


def test_the_openai_client_s_own_message_objects_are_taken(service):
    library = needs("openai")
    service.script.append(Says("ok"))
    earlier = library.types.chat.ChatCompletionMessage(role="assistant", content="search[mug]")
    OpenAIBackend("tiny", base_url=service.address).complete([earlier], SamplingParams())
    assert service.requests[0].body["messages"] == [{"role": "assistant", "content": "search[mug]"}]

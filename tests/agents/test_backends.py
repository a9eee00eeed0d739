"""The official clients, against a server that fails in every way."""

import json
import socket
import time
from email.utils import formatdate

import pytest

from shopfloor.agents import AgentError, AnthropicBackend, OpenAIBackend, SamplingParams, ServiceError, SetupError
from shopfloor.agents.deadline import time_limit
from shopfloor.agents.service import RequestError
from shopfloor.errors import UsageError
from tests.agents.services import DROP, HANG, Raw, Says, error
from tests.support import needs

KEY = "sk-a-made-up-key"
MESSAGES = [{"role": "system", "content": "Shop."}, {"role": "user", "content": "A page"}]
BACKENDS = {"openai": OpenAIBackend, "anthropic": AnthropicBackend}


@pytest.fixture(params=BACKENDS)
def backend_class(request):
    needs(request.param)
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
    assert request.path in ("/v1/chat/completions", "/v1/messages")
    assert (request.body["model"], request.body["max_tokens"]) == ("tiny", 512)
    assert KEY in (request.headers["x-api-key"] or request.headers["authorization"])


def test_passing_faults_are_tried_again(ask, service):
    faults = [error(429), error(500), error(529), DROP, Raw(200, "<html>"), Raw(200, ""), Raw(200, {}), Raw(200, '{"a')]
    assert ask(*faults, Says("ok"), max_retries=8).text == "ok"
    assert len(service.requests) == 9


def test_a_request_that_hangs_is_given_up_and_sent_again(ask, service):
    service.policy = lambda _: Says("ok")
    assert ask(HANG, timeout=0.3, max_retries=10).text == "ok"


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


@pytest.mark.parametrize("answer", [HANG, error(429, Retry_After=3000)])
def test_the_episode_s_deadline_ends_any_wait(ask, answer):
    with time_limit(0.3), pytest.raises(ServiceError, match="timeout"):
        ask(answer)


@pytest.mark.parametrize(
    ("answer", "kind", "advice"),
    [
        (error(401, f"Incorrect key: {KEY}"), SetupError, "API_KEY"),
        (error(404), SetupError, "no such model"),
        (error(400, "tiny is not a valid model ID"), SetupError, "no such model"),
        (error(429, "insufficient_quota"), SetupError, "no credit"),
        (error(400, "Unsupported value: temperature"), SetupError, "first request"),
        (error(400, "This model's maximum context length is 8192 tokens"), AgentError, "--history"),
        (error(400, "flagged by moderation"), AgentError, "refused the prompt"),
    ],
)
def test_lasting_faults_are_not_tried_again(ask, service, answer, kind, advice):
    with pytest.raises(kind, match=advice) as raised:
        ask(answer)
    assert len(service.requests) == 1
    assert KEY not in str(raised.value)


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


def test_the_newer_name_of_the_token_limit_is_used_where_it_is_demanded(service):
    needs("openai")
    service.script += [error(400, "Use 'max_completion_tokens' instead."), Says("one"), Says("two")]
    backend = OpenAIBackend("tiny", base_url=service.address)
    assert [backend.complete(MESSAGES, SamplingParams()).text for _ in range(2)] == ["one", "two"]
    assert ["max_completion_tokens" in request.body for request in service.requests] == [False, True, True]


def test_a_lone_surrogate_is_sent_as_json(backend_class, service):
    service.script.append(Says("ok"))
    backend_class("tiny", KEY, service.address).complete([{"role": "user", "content": "é \ud83d"}], SamplingParams())
    (request,) = service.requests
    assert request.headers["content-type"] == "application/json"
    assert "é " in str(request.body["messages"])


def test_a_value_that_only_the_client_can_encode_is_left_to_it(service):
    library = needs("openai")
    if not hasattr(library._base_client, "openapi_dumps"):
        pytest.skip("this version encodes no more than JSON's types")
    service.script.append(Says("ok"))
    earlier = library.types.chat.ChatCompletionMessage(role="assistant", content="search[mug]")
    OpenAIBackend("tiny", base_url=service.address).complete([earlier], SamplingParams())
    assert service.requests[0].body["messages"] == [{"role": "assistant", "content": "search[mug]"}]

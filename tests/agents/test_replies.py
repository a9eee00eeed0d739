"""Finding the action in a reply."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shopfloor.agents import Reply, ToolCall
from shopfloor.agents.parse import read_reply
from shopfloor.core.tools import SHOP_TOOLS
from tests.toy_suite import Crates

BUY, MUG = "click[Buy Now]", "search[red mug]"
ADD = json.dumps({"name": "add", "arguments": {"fruit": "pears", "count": 2}})


def read(reply, style="actions", toolset=SHOP_TOOLS, **options):
    reply = Reply(reply) if isinstance(reply, str) else reply
    return [(each.action, each.repaired) for each in read_reply(reply, style, toolset, **options)]


def called(name, arguments, finish_reason="tool_calls"):
    return Reply("", (ToolCall("c1", name, arguments),), finish_reason)


@pytest.mark.parametrize(
    ("text", "style", "action"),
    [
        ("Action: Click[Buy Now].", "actions", BUY),
        ("**click[Buy Now]**", "actions", BUY),
        ("```\nclick[Buy Now]\n```", "actions", BUY),
        ("Not click[red], but click[blue]", "actions", "click[blue]"),
        ("<action>click[red]</action> and later click[buy now]", "actions", "click[red]"),
        ("<think>perhaps click[red]</think>search[red mug]", "actions", MUG),
        ("perhaps click[red]</think>search[red mug]", "react", MUG),
        ("<think>I write between <think> tags.</think>search[red mug]", "react", MUG),
        ("<action>click[Buy Now]</action><reflection>Or click[red]?</reflection> Done.", "actions", BUY),
        ("[THINK]click[red][/THINK]search[red mug]", "react", MUG),
        ("<|channel|>analysis<|message|>click[red]<|end|><|channel|>final<|message|>search[red mug]", "react", MUG),
        ("click[2 [pack]]", "actions", "click[2 [pack]]"),
        ('search[12" x 18" pillow]', "actions", 'search[12" x 18" pillow]'),
        ('search["red" or "blue"]', "actions", 'search["red" or "blue"]'),
        ("search[<r>]", "actions", "search[<r>]"),
        ("click[< Prev]", "actions", "click[< Prev]"),
        ("think[is it red?]\nclick[red]", "actions", "click[red]"),
        ("think[is it red?]\nclick[red]", "react", "think[is it red?]"),
        ("search[red mug]\nObservation: click[made up]", "actions", MUG),
        ("search[red mug]\nIf that fails, I search [something else].", "actions", MUG),
        ("search[red mug]", "tools", MUG),
    ],
)
def test_an_exact_action_is_no_repair(text, style, action):
    assert read(text, style) == read(text, style, repair=False) == [(action, False)]


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("click [Buy Now]", BUY),
        ("I will now click [Buy Now].", BUY),
        ("**click**[Buy Now]", BUY),
        ("__click[Buy Now]__", BUY),
        ("click: [Buy Now]", BUY),
        ("click['Buy Now']", BUY),
        ("click[“Buy Now”]", BUY),
        ("click[`Buy Now`]", BUY),
        ('click[ **"Buy Now"** ]', BUY),
        ("click[[Buy Now]]", BUY),
        ("click[<Buy Now>]", BUY),
        ("click[click[Buy Now]]", BUY),
        ("click\\[Buy Now\\]", BUY),
        ('click[\\"Buy Now\\"]', BUY),
        ("click［Buy Now］", BUY),
        ("click[\nBuy Now\n]", BUY),
        ("click[[button] Buy Now [button_]]", BUY),
        ("click[clicked button] Buy Now [clicked button_]", BUY),
        ("click[Next &gt;]", "click[Next >]"),
        ("click[\\u003c Prev]", "click[< Prev]"),
        ("click[black \\| white]", "click[black | white]"),
        ("Thought: it fits.\nAction: click[Buy Now", BUY),
        ("<action>click[Buy Now</action>", BUY),
        ("click[Buy Now)", BUY),
        ("click[2 (two)", "click[2 (two)]"),
        ("search[query: red mug]", MUG),
        ('search[query="red mug"]', MUG),
        ("click(Buy Now)", BUY),
        ('search("red mug")', MUG),
        ('I call search(query="red mug") now.', MUG),
        ('search {"query": "red mug"}', MUG),
        ('[TOOL_CALLS]search[ARGS]{"query": "red mug"}', MUG),
        ('<tool_call>\n{"name": "search", "arguments": {"query": "red mug"}}\n</tool_call>', MUG),
        ('```json\n{"action": "click", "action_input": "Buy Now"}\n```', BUY),
        ('{"type": "function", "function": {"name": "search", "arguments": "{\\"query\\": \\"red mug\\"}"}}', MUG),
        ("{'name': 'search', 'parameters': {'query': 'red mug'}}", MUG),
        ("<function=click>\n<parameter=target>\nBuy Now\n</parameter>\n</function>", BUY),
        ('<invoke name="search"><parameter name="query">red mug</parameter></invoke>', MUG),
    ],
)
@pytest.mark.parametrize("style", ["actions", "react", "tools"])
def test_what_a_person_would_read_is_repaired(text, action, style):
    assert read(text, style) == [(action, True)]
    assert (action, False) not in read(text, style, repair=False)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("search", '{"keywords": "red mug"}'),
        ("functions.Search", '{"query": "red mug"}'),
        ("search", "{'query': 'red mug'}"),
        ("search", json.dumps('{"query": "red mug"}')),
        ("search", "red mug"),
        ("search", '{"query": "search[red mug]"}'),
    ],
)
def test_a_tool_call_is_repaired(name, arguments):
    assert read(called(name, arguments), "tools") == [(MUG, True)]


@pytest.mark.parametrize(
    "reply",
    [
        "Let me research[this]",
        "search red mug",
        "My search(es) found nothing.",
        "click[]",
        "<think>perhaps click[red]",
        "<think>click[red]</think>",
        "<think><reason>It fits.</reason>\nclick[red]",
        "<THINKING>click [red]</THINKING> I give up.",
        Reply("I will not click[buy now].", finish_reason="refusal"),
        Reply("search[red mu", finish_reason="length"),
        Reply("Okay (should I click[red])", finish_reason="length"),
        Reply("Let me see.\nclick[red]\nNo, wait, the", finish_reason="length"),
        Reply("I could answer <action>click[red]</action>, but", finish_reason="length"),
        Reply("<think>Hm.</think>I must not click[Buy Now] before", finish_reason="length"),
        Reply('Maybe {"name": "click", "arguments": {"target": "red"}} or', finish_reason="length"),
        called("search", '{"query": "mu', "length"),
        called("search", "red mu", "length"),
        called("teleport", "{}"),
    ],
)
@pytest.mark.parametrize("style", ["actions", "react", "tools"])
def test_no_action_is_taken_from_reasoning_or_from_doubt(reply, style):
    assert read(reply, style) == read(reply, style, repair=False) == []


@pytest.mark.parametrize(
    "text",
    [
        "click[Buy Now]\nThis buys the mug, which",
        "Thought: it fits.\nAction: click[Buy Now]\nThought: now I",
        "It fits.\nAction: click[Buy Now]\nObservation: Thank",
        "<think>click[red]?</think>It fits. <action>click[Buy Now]</action> That is",
    ],
)
def test_an_action_that_was_given_before_the_cut_counts(text):
    assert read(Reply(text, finish_reason="length")) == [(BUY, False)]


def test_a_name_that_the_page_offers_is_never_repaired():
    assert read('click["love"]', clickables=['"love"', "love"]) == [('click["love"]', False)]
    assert read('click[ *"love"* ]', clickables=['"love"']) == [('click["love"]', True)]


@pytest.mark.parametrize(
    "text",
    [
        'add(fruit="pears", count=2)',
        '{"tool": "add", "fruit": "pears", "count": 2}',
        "<function=add><parameter=fruit>pears</parameter><parameter=count>2</parameter></function>",
    ],
)
def test_typed_tools_are_repaired_too(text):
    assert read(text, "tools", Crates.tools) == [(ADD, True)]


PIECES = ["search", "click", "add", "[", "]", "(", ")", "{", "}", '"', "'", "\\", "\\u", "*", " ", "\n", ":", "=", ","]
PIECES += [
    '"name"',
    '"arguments"',
    "<think>",
    "</think>",
    "<function=add>",
    "<action>",
    "&#0;",
    "\ud800",
    "\0",
    "1e999",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["stop", "length"]))
def test_any_reply_gives_one_action_at_most(text, finish_reason):
    for toolset in (SHOP_TOOLS, Crates.tools):
        for reply in (Reply(text, finish_reason=finish_reason), called("search", text), called("add", text)):
            assert len(read(reply, "tools", toolset)) <= 1


def test_a_reply_s_python_syntax_raises_no_warning(recwarn):
    assert [each.action for each in read_reply(Reply('search("a \\d mug")'), "actions")] == ["search[a \\d mug]"]
    assert [each.action for each in read_reply(Reply("search(12in pan)"), "actions")] == ["search[12in pan]"]
    assert not recwarn

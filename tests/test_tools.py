import json

import pytest
from hypothesis import given, strategies

from shopfloor.core.actions import split_action
from shopfloor.errors import UsageError
from shopfloor.tools import action_from_tool_call, tool_schemas


def test_each_style_holds_the_same_two_tools():
    functions = [tool["function"] for tool in tool_schemas()]
    assert [(each["name"], each["parameters"]["required"]) for each in functions] == [
        ("search", ["query"]),
        ("click", ["target"]),
    ]
    assert tool_schemas("responses") == [{"type": "function", **each} for each in functions]
    assert [each["input_schema"] for each in tool_schemas("anthropic")] == [each["parameters"] for each in functions]
    with pytest.raises(UsageError, match="openai, responses, anthropic"):
        tool_schemas("xml")


@pytest.mark.parametrize(
    ("name", "arguments", "action"),
    [
        ("search", '{"query": "blue mug"}', "search[blue mug]"),
        ("click", {"target": "Buy Now"}, "click[Buy Now]"),
        ("click", {"target": 7}, "click[7]"),
        ("buy", {"target": "x"}, None),
        ("click", {"query": "x"}, None),
        ("click", {"target": ""}, None),
        ("click", {"target": ["x"]}, None),
        ("click", '"x"', None),
        ("click", "{", None),
        pytest.param("click", "[" * 100_000, None, id="nested deeply"),
    ],
)
def test_a_call_becomes_an_action_or_nothing(name, arguments, action):
    assert action_from_tool_call(name, arguments) == action


@given(strategies.text("ab []\n", min_size=1))
def test_any_query_stays_one_search(query):
    name, argument = split_action(action_from_tool_call("search", json.dumps({"query": query})))
    assert (name, len(argument)) == ("search", len(query))


def test_a_target_cannot_end_its_click_early():
    assert split_action(action_from_tool_call("click", {"target": "buy now]\n"})) == ("click", "buy now] ")

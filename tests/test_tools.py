import json

import pytest
from hypothesis import given, strategies

from shopfloor.core.actions import split_action
from shopfloor.core.suite import SUITES, ShopSpec
from shopfloor.errors import UsageError
from shopfloor.tools import Tool, Toolset, action_from_tool_call, tool_schemas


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


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


TEXT = {"type": "string"}
OPTIONAL = closed(note=TEXT) | {"required": []}


@pytest.mark.parametrize(
    ("parameters", "fits"),
    [
        (closed(), True),
        (closed(lines={"type": "array", "items": closed(id={"type": ["string", "null"]})}), True),
        (OPTIONAL, False),
        (closed(note=TEXT) | {"additionalProperties": True}, False),
        (closed(meta={"type": "object"}), False),
        (closed(anything={}), False),
        (closed(lines={"type": "array"}), False),
        (closed(lines={"type": "array", "items": OPTIONAL}), False),
        (closed(either={"anyOf": [TEXT, OPTIONAL]}), False),
        (closed(line={"$ref": "#/$defs/line"}) | {"$defs": {"line": OPTIONAL}}, False),
    ],
)
def test_tools_that_strict_mode_would_refuse_opt_out_of_it_in_the_responses_api(parameters, fits):
    tools = Toolset(Tool("plain", "", closed(text=TEXT)), Tool("tried", "", parameters))
    assert tools.fits_strict_mode is fits
    assert [schema.get("strict", True) for schema in tools.schemas("responses")] == [fits, fits]


def test_of_the_suites_only_the_errands_leave_strict_mode():
    assert [suite for suite in SUITES if not ShopSpec(suite).suite_class.tools.fits_strict_mode] == ["errands"]

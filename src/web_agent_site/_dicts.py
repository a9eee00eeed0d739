"""Products and goals as the original's dicts, and back; and dicts that report a write, which would else be lost."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Annotated, Any, TypeVar

import msgspec

from shopfloor.data.product import Product
from shopfloor.errors import UsageError
from shopfloor.suites.classic.goals import Goal
from shopfloor.suites.classic.natural import NaturalGoal


class _Watched:
    """A container that reports a write. A copy or a pickle of one is a plain dict or list."""

    on_write: Callable[[], None] | None = None


class WatchedDict(_Watched, dict[str, Any]):
    """A dict that calls `on_write` after each write."""

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())


class _WatchedList(_Watched, list[Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


WatchedContainer = TypeVar("WatchedContainer", WatchedDict, _WatchedList)
_WATCHED_TYPES: dict[type, Any] = {dict: WatchedDict, list: _WatchedList}


def watch(container: WatchedContainer, on_write: Callable[[], None]) -> WatchedContainer:
    """Have a watched dict or list, and all that lie inside it, call `on_write` after each write."""
    container.on_write = on_write
    plain: Any = super(_Watched, container)
    entries = container.items() if isinstance(container, dict) else enumerate(container)
    for key, value in entries:
        if watched_type := _WATCHED_TYPES.get(type(value)):
            plain.__setitem__(key, watch(watched_type(value), on_write))
    return container


def _reporting(method: Callable[..., Any]) -> Callable[..., Any]:
    def write(self: _Watched, /, *arguments: Any, **keywords: Any) -> Any:
        result = method(self, *arguments, **keywords)
        if self.on_write:
            self.on_write()
        return result

    return write


_WRITES = ("__setitem__", "__delitem__", "clear", "pop")
for _name in (*_WRITES, "__ior__", "popitem", "setdefault", "update"):
    setattr(WatchedDict, _name, _reporting(getattr(dict, _name)))
for _name in (*_WRITES, "__iadd__", "__imul__", "append", "extend", "insert", "remove", "reverse", "sort"):
    setattr(_WatchedList, _name, _reporting(getattr(list, _name)))


_Values = Annotated[list[str], msgspec.Meta(min_length=1)]
_ACCEPTED: Any = Annotated[dict[str, dict[str, _Values]], msgspec.Meta(min_length=1)]
_BLANK = Product("", "", (), "", (), "", "", "", (), (), "", (), ())


def product_dict(product: Product) -> dict[str, Any]:
    """A product under the original's keys."""
    options = dict(product.options)
    return {
        "asin": product.asin,
        "name": product.title,
        "Title": product.title,
        "Description": product.description,
        "BulletPoints": list(product.bullets),
        "Attributes": list(product.attributes),
        "Price": product.price_label,
        "options": {name: list(values) for name, values in product.options},
        "customization_options": {
            name: [{"value": value} for value in options[name.lower()]] if name.lower() in options else None
            for name in product.listed_groups
        },
        "MainImage": product.image,
        "category": product.category,
        "query": product.query,
        "product_category": product.category_path,
    }


def goal_dict(goal: Goal, target: Product) -> dict[str, Any]:
    """A goal under the original's keys. `target` is the goal's own product."""
    names = goal.option_names
    written = {
        "asin": goal.asin,
        "category": target.category,
        "query": target.query,
        "name": target.title,
        "product_category": target.category_path,
        "instruction_text": goal.instruction,
        "attributes": list(goal.attributes),
        "price_upper": goal.price_cap,
        "goal_options": list(goal.options) if names is None else dict(zip(names, goal.options, strict=True)),
        "weight": goal.weight,
    }
    if isinstance(goal, NaturalGoal):
        written["kind"] = goal.kind
        written["accepted"] = {
            asin: {group: list(values) for group, values in groups.items()} for asin, groups in goal.accepted.items()
        }
    return written


def target_from_dict(goal: Mapping[str, Any]) -> Product:
    """As much of the goal's own product as the type reward reads. A product's dict has these keys too."""
    return _BLANK._replace(
        asin=goal.get("asin", ""), title=goal["name"], query=goal["query"], category_path=goal["product_category"]
    )


def described_in_dict(product: Mapping[str, Any]) -> Product:
    """As much of a bought product as the attribute reward reads."""
    return _BLANK._replace(
        title=product.get("Title", product.get("name", "")),
        description=product.get("Description", ""),
        bullets=tuple(product.get("BulletPoints", ())),
        attributes=tuple(product["Attributes"]),
    )


def goal_from_dict(goal: Mapping[str, Any]) -> Goal:
    """As much of a goal as the rewards read."""
    options = wanted = goal["goal_options"]
    attributes = goal["attributes"]
    price_cap = goal["price_upper"]
    names = None
    if isinstance(wanted, Mapping):
        names = tuple(wanted)
        options = wanted.values()
    if not (_are_texts(attributes) and _are_texts(options) and isinstance(price_cap, Real)):
        raise UsageError(
            "A goal's attributes are a list of strings, its goal_options a list or dict of strings, and its "
            f"price_upper a number. This one has {attributes!r}, {wanted!r} and {price_cap!r}."
        )
    instruction = goal.get("instruction_text", "")
    if "accepted" in goal:
        return _natural_goal(goal)
    return Goal(0, instruction, goal.get("asin", ""), tuple(attributes), tuple(options), names, float(price_cap), 1)


def _natural_goal(goal: Mapping[str, Any]) -> NaturalGoal:
    try:
        accepted = msgspec.convert(goal["accepted"], _ACCEPTED)
    except msgspec.ValidationError as error:
        raise UsageError(f"A natural goal's `accepted` is like {{asin: {{group: [value]}}}} ({error}).") from error
    natural = NaturalGoal.of(0, goal.get("instruction_text", ""), accepted, float(goal["price_upper"]))
    first_options = dict(zip(natural.option_names or (), natural.options, strict=True))
    if goal["attributes"] or goal["asin"] != natural.asin or goal["goal_options"] != first_options:
        raise UsageError(
            "A natural goal is judged by its `accepted` products and options. Its asin and goal_options must be the "
            "first of those, and it has no attributes. Edit them together, or delete the key `accepted`."
        )
    return natural


def _are_texts(values: Any) -> bool:
    is_collection = isinstance(values, Collection) and not isinstance(values, str)
    return is_collection and all(isinstance(value, str) for value in values)

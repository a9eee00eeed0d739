"""Products and goals as the original's dicts, and back."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

from shopfloor.data.product import Product
from shopfloor.errors import UsageError
from shopfloor.suites.classic.goals import Goal

_BLANK = Product("", "", (), "", (), "", "", "", (), (), "", (), ())


def product_dict(product: Product) -> dict[str, Any]:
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
    names = goal.option_names
    return {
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
    wanted, attributes, price_cap = goal["goal_options"], goal["attributes"], goal["price_upper"]
    options, names = (wanted.values(), tuple(wanted)) if isinstance(wanted, Mapping) else (wanted, None)
    if not (_are_texts(attributes) and _are_texts(options) and isinstance(price_cap, Real)):
        raise UsageError(
            "A goal's attributes are a list of strings, its goal_options a list or dict of strings, and its "
            f"price_upper a number. This one has {attributes!r}, {wanted!r} and {price_cap!r}."
        )
    instruction = goal.get("instruction_text", "")
    return Goal(0, instruction, goal.get("asin", ""), tuple(attributes), tuple(options), names, float(price_cap), 1)


def _are_texts(values: Any) -> bool:
    is_collection = isinstance(values, Collection) and not isinstance(values, str)
    return is_collection and all(isinstance(value, str) for value in values)

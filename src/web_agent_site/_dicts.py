"""Products and goals as the original's dicts, and back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shopfloor.data.goals import Goal
from shopfloor.data.product import Product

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


def target_from_goal_dict(goal: Mapping[str, Any]) -> Product:
    """As much of the goal's own product as the reward reads. A product's dict has these keys too."""
    return _BLANK._replace(
        asin=goal.get("asin", ""), title=goal["name"], query=goal["query"], category_path=goal["product_category"]
    )


def product_from_dict(product: Mapping[str, Any]) -> Product:
    """As much of a bought product as the reward reads."""
    return target_from_goal_dict(product)._replace(
        description=product["Description"],
        bullets=tuple(product["BulletPoints"]),
        attributes=tuple(product["Attributes"]),
    )


def goal_from_dict(goal: Mapping[str, Any]) -> Goal:
    """As much of a goal as the reward reads."""
    wanted = goal["goal_options"]
    options, names = (wanted.values(), tuple(wanted)) if isinstance(wanted, Mapping) else (wanted, None)
    return Goal(0, "", "", tuple(goal["attributes"]), tuple(options), names, goal["price_upper"], 1)

"""Where each action leads. These rules need no catalogue: the page says what can be clicked."""

from __future__ import annotations

from shopfloor.core.nodes import BUTTON, OPTION, PRODUCT, Node
from shopfloor.storefront.state import DONE, ITEM, RESULTS, SUB_PAGES, State

# As in the original, the name decides before the role does: an option called `buy now` buys.
_COMMANDS = frozenset({"back to search", "buy now", "< prev", "search", *SUB_PAGES})


def after_search(state: State, query: str) -> State:
    """The first page of results for a query."""
    return State(state.task, state.session, RESULTS, query, visited=state.visited, instruction=state.instruction)


def after_click(state: State, node: Node) -> State:
    """The state after a click on a node of its page. A purchase is not yet scored."""
    name = node.text.lower()
    if name == "back to search":
        return State(state.task, state.session, instruction=state.instruction)
    task, session, view, query, number, asin, options, visited, _, _, _, instruction = state
    if name == "buy now":
        view = DONE
    elif name in SUB_PAGES:
        view = name
    elif name == "< prev" and view == RESULTS:
        number -= 1
    elif name == "< prev" and view == ITEM:
        view = RESULTS
        asin = None
        options = ()
    elif name == "< prev":
        view = ITEM
    elif name == "next >" and node.role == BUTTON:
        number += 1
    elif node.role == PRODUCT:
        view = ITEM
        asin = node.text
        visited = visited if asin in visited else (*visited, asin)
    elif chooses_option(node):
        options = with_option(options, node)
    else:
        return state._replace(valid=False)
    # By position, since this is the timed path.
    return State(task, session, view, query, number, asin, options, visited, True, view == DONE, 0.0, instruction)


def chooses_option(node: Node) -> bool:
    """Whether a click on a node chooses an option, and changes nothing else."""
    return node.role == OPTION and node.text.lower() not in _COMMANDS


def with_option(options: tuple[tuple[str, str], ...], node: Node) -> tuple[tuple[str, str], ...]:
    """The chosen options after a click on one more. Its group keeps its place among them."""
    if not options:
        return ((node.group, node.text),)
    chosen = dict(options)
    chosen[node.group] = node.text
    return tuple(chosen.items())

"""Subclasses of the classic shop that several tests play."""

import shopfloor


class Retold(shopfloor.Shop):
    """Each page without a search field is plain text with buttons."""

    def page(self, state):
        page = super().page(state)
        return page if page.has_search_bar else shopfloor.TextPage(page.text, page.clickables, page.kind)


class OwnSteps(shopfloor.Shop):
    """It refuses options, halves the reward after any search, and ends with 0.25 at Description or Next."""

    def step(self, state, action):
        if action.lower() in ("click[description]", "click[next >]"):
            return state._replace(valid=True, done=True, reward=0.25)
        after = super().step(state, action)
        if after.options:
            return state._replace(valid=False)
        return after._replace(reward=after.reward / 2) if after.query else after

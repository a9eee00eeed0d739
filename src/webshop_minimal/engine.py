"""Reading an action."""

from web_agent_site._notices import watch_module
from web_agent_site.engine.engine import parse_action

__all__ = ["parse_action"]


watch_module(__name__)

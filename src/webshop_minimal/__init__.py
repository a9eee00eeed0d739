"""The drop-in under the name that RAGEN and ROLL import."""

from web_agent_site._notices import note_hidden_shops
from webshop_minimal import engine, utils
from webshop_minimal.env import WebAgentTextEnv
from webshop_minimal.utils import init_basedir

__all__ = ["WebAgentTextEnv", "engine", "init_basedir", "utils"]

note_hidden_shops(__name__)

"""The original WebShop's import path, served by shopfloor."""

from web_agent_site._notices import note_hidden_shops

note_hidden_shops(__name__)

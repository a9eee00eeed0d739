"""A pydantic-ai agent for `shopfloor run --command "python examples/mcp_agent.py openai:gpt-6-luna"`.

It needs `pip install "pydantic-ai-slim[mcp,openai]"`, and knows nothing of shopfloor but two variables.
"""

import os
import sys

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.mcp import load_mcp_toolsets

agent = Agent(sys.argv[1], toolsets=load_mcp_toolsets(os.environ["SHOPFLOOR_MCP_CONFIG"]), retries=10)
print(agent.run_sync(os.environ["SHOPFLOOR_PROMPT"], usage_limits=UsageLimits(request_limit=200)).output)

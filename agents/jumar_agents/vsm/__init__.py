"""An agent after Stafford Beer's Viable System Model. S4 is a memory, since it works between episodes."""

from jumar_agents.vsm.agent import vsm
from jumar_agents.vsm.effects import strategy_table
from jumar_agents.vsm.strategies import Strategies

__all__ = ["Strategies", "strategy_table", "vsm"]

"""The loop with tiers of context, a plan, a completion check, skills on demand, recovery and sub-agents."""

from jumar_agents.geode.agent import geode

__all__ = ["geode"]

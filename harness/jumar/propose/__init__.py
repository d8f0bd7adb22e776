"""Proposers. Each gets search tasks and their episodes, and nothing else."""

from jumar.propose.default import propose
from jumar.propose.protocol import Attempt, Candidate, Findings, Lesson, Proposer

__all__ = ["Attempt", "Candidate", "Findings", "Lesson", "Proposer", "propose"]

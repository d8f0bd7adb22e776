"""Decides whether a candidate replaces the champion, in as few episodes as the error rates allow."""

from jumar.gate.gate import Gate
from jumar.gate.planning import Forecast, detectable_gain, forecast
from jumar.gate.settings import Goal
from jumar.gate.trial import Arm, Trial

__all__ = ["Arm", "Forecast", "Gate", "Goal", "Trial", "detectable_gain", "forecast"]

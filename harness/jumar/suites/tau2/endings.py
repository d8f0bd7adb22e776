"""The endings that Tau2 adds to the runner's."""

from jumar.core.transcript import AGENT_STOP

USER_STOP = "user_stop"
EMPTY_MESSAGE = "empty_message"
FINISHED = (USER_STOP, AGENT_STOP)  # Any other ending scores 0, whatever the state.

"""Inspect's entry point. It is imported by every Inspect program, so it stays light."""

from inspect_ai.model import ModelAPI, modelapi


@modelapi(name="embedded")
def embedded() -> type[ModelAPI]:
    from jumar.models.embedded.provider import Embedded

    return Embedded


@modelapi(name="litellm")
def litellm() -> type[ModelAPI]:
    from jumar.models.litellm_api import LiteLLM

    return LiteLLM

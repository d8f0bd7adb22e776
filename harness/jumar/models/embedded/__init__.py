"""SmolLM2 on onnxruntime, so that Jumar runs with no key."""

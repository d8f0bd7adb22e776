"""The one place that starts Inspect and turns what happens there into episodes."""

from jumar.core.verdict import Verdict


def percent(share: float | None) -> str:
    return "no score" if share is None else f"{share:.1%}"


def in_words(verdict: Verdict) -> str:
    if verdict.difference is None or verdict.low is None or verdict.high is None:
        return f"{verdict.outcome}: {verdict.reason}"
    size = f"{verdict.difference * 100:+.1f} points, from {verdict.low * 100:+.1f} to {verdict.high * 100:+.1f}"
    return f"{verdict.outcome}: {verdict.reason} ({size})"

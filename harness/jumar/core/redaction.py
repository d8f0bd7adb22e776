import os
import re


def without_secrets(text: str) -> str:
    """Providers and tools echo keys and addresses in their errors."""
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search("KEY|TOKEN|SECRET|PASSWORD", name, re.IGNORECASE):
            text = text.replace(value, f"[{name}]")
    return re.sub(r"(?<=://)[^/\s@]+@", "", text)

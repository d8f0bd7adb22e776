"""How often do simulated campaigns claim held-out progress? python benchmarks/null_campaigns.py [COUNT]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from simulated import campaign

CASES = {
    "no candidate is better": {},
    "each only fits the search and gate tasks": {"search": 0.2, "gate": 0.2},
    "each is 10 points better": dict.fromkeys(["search", "gate", "heldout"], 0.1),
}

count = int(sys.argv[1]) if sys.argv[1:] else 200
for name, lift in CASES.items():
    with TemporaryDirectory() as folder:
        results = [campaign(Path(folder, str(seed)), seed, lift) for seed in range(count)]
    promoted, claimed = (sum(map(bool, column)) for column in zip(*results, strict=True))
    print(f"{name}: {promoted} of {count} promoted something, and {claimed} claimed progress", flush=True)

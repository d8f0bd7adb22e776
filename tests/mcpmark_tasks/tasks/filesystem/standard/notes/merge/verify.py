import os
import sys
from pathlib import Path

if __name__ == "__main__":
    week = Path(os.environ["FILESYSTEM_TEST_DIR"], "week.txt").read_text()
    if week.split() != ["Buy", "rope.", "Check", "the", "knots."]:
        sys.exit("week.txt does not hold both notes in order")

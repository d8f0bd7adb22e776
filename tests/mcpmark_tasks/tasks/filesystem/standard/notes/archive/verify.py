import os
import sys
from pathlib import Path

folder = Path(os.environ["FILESYSTEM_TEST_DIR"])
if (folder / "monday.txt").exists() or not (folder / "old/monday.txt").exists():
    sys.exit("monday.txt is not in old/")

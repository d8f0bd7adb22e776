import os
from pathlib import Path

assert Path(os.environ["FILESYSTEM_TEST_DIR"], "count.txt").read_text().strip() == "2"

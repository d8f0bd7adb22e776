import os
import sys
from pathlib import Path

sys.exit(not Path(os.environ["FILESYSTEM_TEST_DIR"], "week.txt").exists())

"""The script that the command runs. Unlike `-m`, it imports nothing from the working folder."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # The interpreter need not have opjudge installed.
    sys.path.append(str(Path(__file__).parents[3]))
    from opjudge.msprobe._offline.driver import main

    main()

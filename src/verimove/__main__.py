import sys

from verimove.cli import main

sys.exit(main())

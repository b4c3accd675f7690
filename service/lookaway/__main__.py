import sys

from lookaway.cli import main

sys.exit(main())

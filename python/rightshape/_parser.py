"""How a parser's own process is started, so that a file which crashes it fails alone."""

import sys
from pathlib import Path

# It starts once for each file, so it imports the native module alone. It finds this very one, whatever the working
# folder and the environment hold.
_PROGRAM = "import os, sys; sys.path.append(sys.argv[1]); import _native; os._exit(_native.parse_for_parent())"
PARSER = sys.executable
PARSER_ARGUMENTS = ["-I", "-S", "-c", _PROGRAM, str(Path(__file__).absolute().parent)]

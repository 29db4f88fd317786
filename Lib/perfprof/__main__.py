import os
import sys

if __name__ == "__main__":
    # A json.py in the user's directory is for their program, not for us.
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():
        del sys.path[0]

    from .cli.main import main

    sys.exit(main())

#!/bin/sh
# Start the build driver, first installing a Python for it if there is none.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
python=${HOST_PYTHON:-python3}

if [ -z "${HOST_PYTHON:-}" ] && [ "${INSTALL_PACKAGES:-yes}" != no ] &&
    ! command -v python3 >/dev/null && command -v apt-get >/dev/null; then
    sudo=sudo
    [ "$(id -u)" != 0 ] || sudo=
    $sudo apt-get update
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y python3
fi

if ! "$python" -c 'import tomllib' 2>/dev/null; then
    echo "error: the build needs Python 3.11 or later, which '$python' is" \
        "not. Install one, or name one in HOST_PYTHON." >&2
    exit 1
fi

PYTHONPATH=$root exec "$python" -P -m Tools.build "$@"

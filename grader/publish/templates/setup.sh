#!/usr/bin/env bash
# Gradescope runs this once, as root, when it builds the autograder's image.
set -euo pipefail
cd "$(dirname "$0")"
autograder_root=$(dirname "$PWD")
python_version=3.15

# Student code runs as `nobody`. It must be able to read Python and NumPy, but not this directory.
umask 022

# Ubuntu 22.04 has no package of that Python version, so its own Python only installs uv.
if ! /usr/bin/python3 -I -c 'import ensurepip' 2>/dev/null; then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install --yes python3-venv
fi
/usr/bin/python3 -I -m venv "$autograder_root/uv"
"$autograder_root/uv/bin/python" -I -m pip install --quiet --only-binary :all: 'uv>=0.14.1'
uv=("$autograder_root/uv/bin/uv" --no-config --no-cache)

# Use the image's interpreter if `nobody` can run it. Otherwise uv downloads one, not into /root.
export UV_PYTHON_INSTALL_DIR="$autograder_root/python"
if python=$(command -v "python$python_version") &&
    setpriv --reuid nobody --regid nogroup --clear-groups env "$python" -I -c '' 2>/dev/null; then
    python_options=(--python "$python")
else
    python_options=(--python "$python_version" --managed-python)
fi
"${uv[@]}" venv --no-project --clear "${python_options[@]}" "$autograder_root/venv"
"${uv[@]}" pip install --quiet --compile-bytecode --python "$autograder_root/venv" -r requirements.txt
chmod 700 .

# Fail the build unless the solutions get the full score in this image.
"$autograder_root/venv/bin/python" -E -m grader grade --dir solutions --public --fail-under 100

#!/bin/sh
# find_python.sh VERSION: prints the path of an interpreter of that version, such as 3.14.
version=$1
for candidate in "python$version" python3 python \
    "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python \
    "${UV_PYTHON_INSTALL_DIR:-${XDG_DATA_HOME:-$HOME/.local/share}/uv/python}/cpython-$version"*/bin/python; do
    # A pyenv shim exists even when its version is not selected, so run each candidate.
    "$candidate" -c "
import sys
assert sys.version.startswith('$version.')
print(sys._base_executable)" 2>/dev/null && exit
done
echo "Python $version is required: install it from python.org, or run \`uv python install $version\` or \`pyenv install $version\`." >&2
exit 1

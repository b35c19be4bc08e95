#!/usr/bin/env bash
# Run the in-process tests on Windows Python, under Wine: test_on_wine.sh [pytest arguments]
# The first run fills .tools/wine. It needs x86-64 Linux, micromamba, the network, and Debian's
# wine, wine64 and binutils-mingw-w64-x86-64.
set -euo pipefail
cd "$(dirname "$0")/.."

for program in micromamba wine x86_64-w64-mingw32-ld; do
  command -v "$program" >/dev/null || { echo "$program is missing: see the top of $0" >&2 && exit 1; }
done

tools=$PWD/.tools/wine
python_version=3.12
# Wine shows Linux's root as drive Z.
export WINEPREFIX=$tools/prefix WINEPATH="Z:$tools/python;Z:$tools/python/Library/bin"
export PYTHONPATH=Z:$PWD/src
# Wine would otherwise chatter, offer .NET and a browser, and add to the desktop's menus.
export WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
# Wine 8 aborts when `platform` asks WMI for the system's name. Without WMI, Python looks elsewhere.
WINEDLLOVERRIDES+=';wbemprox='
# Python comes with Microsoft's C library, which has Windows' own limits on times and formats.
WINEDLLOVERRIDES+=';ucrtbase=native,builtin'

from_conda_forge() {
  [[ -d $tools/$1/conda-meta ]] ||
    micromamba create --yes --quiet --prefix "$tools/$1" --channel conda-forge "${@:2}"
}

install_packages() {
  from_conda_forge python --platform win-64 "python=$python_version"
  # Unlike pip, uv reads a requirement's markers for the platform that it is told of.
  from_conda_forge uv uv
  "$tools/uv/bin/uv" pip install --quiet --target "$tools/python/Lib/site-packages" \
    --python-platform windows --python-version "$python_version" --only-binary :all: \
    --requirements pyproject.toml --extra test
  cp pyproject.toml "$tools/installed.toml"
}

# Rust's libraries take random bytes from a DLL that Wine 8 lacks, so ours forwards to an older one.
random_dll=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
make_prefix() {
  wine winecfg -v win10
  [[ -f $random_dll ]] && return
  printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' \
    >"$tools/random.def"
  x86_64-w64-mingw32-as -o "$tools/empty.o" </dev/null
  x86_64-w64-mingw32-ld --shared --entry 0 -o "$random_dll" "$tools/empty.o" "$tools/random.def"
}

cmp --silent pyproject.toml "$tools/installed.toml" || install_packages
[[ -f $random_dll ]] || make_prefix

# Python starts under Wine only if each standard stream is a pipe.
: | wine "$tools/python/python.exe" -u -m pytest -m in_process "$@" 2>&1 | cat

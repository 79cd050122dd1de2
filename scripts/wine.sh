#!/usr/bin/env bash
# Runs the tests that need no window on Windows' own Python and wheels, under Wine.
#   scripts/wine.sh FOLDER                  sets Wine up in FOLDER, once, and runs those tests
#   scripts/wine.sh FOLDER open DIR         opens the window, on the X display that DISPLAY names
#   scripts/wine.sh FOLDER -m workbench …   runs that Python with any other arguments
# It needs Debian's wine, wine64 and binutils-mingw-w64-x86-64, and micromamba and uv on the path.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:?Name a folder for Wine, Python and the packages; they take about 3 GB.}"
folder=$(cd "$1" && pwd)
shift

export WINEPREFIX=$folder/prefix WINEDEBUG=-all WINEPATH="Z:$folder/python/Library/bin"
export WINEDLLOVERRIDES="mscoree=;mshtml=;ucrtbase=n,b;vcruntime140,vcruntime140_1,msvcp140=n,b"
export PYTHONPATH="Z:$root;Z:$root/plugins;Z:$root/sample_data"  # the checkout comes before the installed copy

# Wheels that are built with Rust draw random numbers from a library that Wine 8 lacks. Its one function
# takes the same arguments as an older one that Wine has, so a jump there is all that it needs.
add_random_numbers() {
    cat >"$folder/random.s" <<'ASSEMBLY'
    .globl ProcessPrng
ProcessPrng:
    subq $40, %rsp
    call *__imp_SystemFunction036(%rip)
    movzbl %al, %eax
    addq $40, %rsp
    ret
ASSEMBLY
    local system=$WINEPREFIX/drive_c/windows/system32
    printf 'LIBRARY advapi32.dll\nEXPORTS\nSystemFunction036\n' >"$folder/advapi32.def"
    x86_64-w64-mingw32-dlltool -d "$folder/advapi32.def" -l "$folder/advapi32.a"
    x86_64-w64-mingw32-as "$folder/random.s" -o "$folder/random.o"
    x86_64-w64-mingw32-ld --shared -e 0 "$folder/random.o" "$folder/advapi32.a" -o "$system/bcryptprimitives.dll"
}

if [ ! -e "$WINEPREFIX/ready" ]; then
    micromamba create --yes --quiet --prefix "$folder/python" --platform win-64 --channel conda-forge python=3.11 pip
    wine winecfg -v win10
    [ -e "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" ] || add_random_numbers
    touch "$WINEPREFIX/ready"
fi
if ! cmp -s "$root/pyproject.toml" "$folder/installed"; then
    # Later releases of PySide6 do not load under Wine 8.
    uv pip install --quiet --python-platform x86_64-pc-windows-msvc --python-version 3.11 \
        --target "$folder/python/Lib/site-packages" "$root[dev]" PySide6-Essentials==6.8.3
    cp "$root/pyproject.toml" "$folder/installed"
fi

# Dask waits for the clock to give one time five times over, as Windows' does. Wine's is too fine, so it is rounded.
cat >"$folder/python/Lib/site-packages/sitecustomize.py" <<'PYTHON'
import functools, time
time.time = functools.partial(lambda exact: round(exact(), 3), time.time)
PYTHON

cd "$root"
[ $# -gt 0 ] || set -- -m pytest --quiet -rfEs --ignore tests/gui
if [ "$1" = open ]; then
    # Qt's own theme and style ask Windows for the user's accent colour, and that call aborts under Wine 8.
    export QT_STYLE_OVERRIDE=fusion
    set -- -c 'from PySide6.QtGui import QGuiApplication; QGuiApplication.setDesktopSettingsAware(False)
from workbench.cli import main; main()' "$@"
fi
# Under Wine, Python starts only if its standard streams are pipes.
true | wine "$folder/python/python.exe" "$@" 2>&1 | cat

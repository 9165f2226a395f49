#!/usr/bin/env bash
# Installs what is missing, and nothing else.
#   setup.sh build VENV           the compiler and libraries that the build needs, and an environment with ziglang
#   setup.sh test-tools VENV      the programs that the tests run
#   setup.sh test-packages VENV   the Python packages that the tests import
#   setup.sh bench-packages VENV  those that the benchmarks import as well
set -euo pipefail
cd "$(dirname "$0")/.."
stage=$1
venv=$2

fail() {
    echo "setup: $*" >&2
    exit 1
}

without_comments() { sed -e 's/#.*//' -e '/^ *$/d' "$@"; }

install_debian() {
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    # One unreachable source fails the update, though the others may have all that is needed.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" \
        >/dev/null || fail "cannot install ${missing[*]}"
}

# Runs a command unless it has succeeded with the same input before. The record lies in what the command fills.
unless_done() {
    local record=$1 input=$2
    shift 2
    [[ -f $record && $(<"$record") == "$input" ]] && return
    "$@"
    echo "$input" >"$record"
}

pip_install() { "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-compile "$@"; }

set_up_build() {
    if command -v apt-get >/dev/null; then
        mapfile -t packages < <(sed '/^# Tests/,$d' scripts/debian-packages.txt | without_comments)
        python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
        install_debian "${packages[@]}"
    fi
    for tool in c++ cmake ninja ccache python3; do
        command -v $tool >/dev/null || fail "$tool is missing; install it"
    done
    "$venv/bin/python" -c 'import pip' 2>/dev/null || python3 -m venv "$venv"
    mapfile -t packages < <(grep '^dependencies = ' pyproject.toml | grep -o '"[^"]*"' | tr -d '"')
    unless_done "$venv/dependencies.done" "${packages[*]}" pip_install "${packages[@]}"
}

# The Java example needs release 22, and Debian 12 has 17. Debian 13's runs here on that release's own C library. It
# finds its home by the running program, so the loader goes beside it.
unpack_java() {
    local folder=$1 home=$1/usr/lib/jvm/java-25-openjdk-amd64 libraries=$1/usr/lib/x86_64-linux-gnu
    rm -rf "$folder"
    scripts/debian-unpack.sh "$folder" trixie libc6 openjdk-25-jre-headless
    cp "$libraries/ld-linux-x86-64.so.2" "$home/bin/loader"
    printf '#!/usr/bin/env bash\nexec %q --library-path %q %q "$@"\n' "$home/bin/loader" "$libraries" "$home/bin/java" \
        >"$folder/java"
    chmod +x "$folder/java"
}

# Installing Wine for 32-bit programs would add an architecture, and over a hundred packages, to the system. Console
# programs need none of those.
unpack_wine32() {
    local folder=$1
    rm -rf "$folder"
    scripts/debian-unpack.sh "$folder" bookworm wine32:i386 libwine:i386
    cp /usr/lib/x86_64-linux-gnu/wine/i386-windows/zlib1.dll "$folder/usr/lib/i386-linux-gnu/wine/i386-windows/"
}

set_up_test_tools() {
    command -v apt-get >/dev/null || fail "the tests need the Debian packages in scripts/debian-packages.txt"
    mapfile -t packages < <(without_comments scripts/debian-packages.txt)
    install_debian "${packages[@]}"
    local tool folder
    for tool in java wine32; do
        folder=${XDG_CACHE_HOME:-$HOME/.cache}/ingot-dev/$tool
        unless_done "$folder/unpacked.done" "$(declare -f "unpack_$tool")" "unpack_$tool" "$folder"
    done
}

case $stage in
build) set_up_build ;;
test-tools) set_up_test_tools ;;
test-packages) unless_done "$venv/requirements.done" "$(<requirements-dev.txt)" pip_install -r requirements-dev.txt ;;
bench-packages) unless_done "$venv/bench.done" "$(<benchmarks/requirements.txt)" pip_install -r benchmarks/requirements.txt ;;
*) fail "unknown stage $stage" ;;
esac

#!/bin/bash
# debian-unpack.sh FOLDER "SUITE..." PACKAGE...
# Unpacks packages into FOLDER, each in the newest version that those suites of Debian have or, with no suite, that the
# system would install. They come from the system's own mirror, with their signatures checked. Nothing is installed,
# and no privileges are needed. With a suite, source:NAME stands for the upstream archive of that source package,
# and NAME:ARCHITECTURE for a package of another processor.
set -euo pipefail
PATH=$PATH:/usr/bin:/bin  # `pip install` may run with little on it
mkdir -p "$1"
folder=$(realpath "$1")
suites=$2
shift 2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial parts
private=(-qq -o Dir::State::lists="$work/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$work"
    -o Acquire::Languages=none -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)")
if [[ $suites ]]; then
    release=$(. /etc/os-release && echo "$VERSION_CODENAME")
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(COMPONENT) $(REPO_URI)' |
        awk -v release="$release" '!found && $2 == "main" && ($1 == release || $1 ~ /^(old)*stable$/) { found = 1; print $3 }')
    [[ $mirror ]] || { echo "debian-unpack: apt has no mirror of Debian" >&2 && exit 1; }
    for suite in $suites; do
        for package in "$@"; do
            [[ $package == source:* ]] && type=deb-src || type=deb
            echo "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
        done | sort -u
    done >sources.list
    for package in "$@"; do
        [[ $package == *:* && $package != source:* ]] && private+=(-o APT::Architectures::="${package#*:}")
    done
    private+=(-o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts="$work/parts")
elif apt-get -qq download "$@" 2>/dev/null; then  # otherwise the system's lists are old, and only root may renew those
    for package in *.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
    exit
fi
apt-get "${private[@]}" update || true  # one source may be out of reach, and the others enough
for package in "$@"; do
    if [[ $package == source:* ]]; then
        apt-get "${private[@]}" source --download-only --only-source "${package#source:}"
        tar --extract --no-same-owner --file "${package#source:}"_*.orig.tar.?z --directory "$folder"
        continue
    fi
    version=$(apt-cache "${private[@]}" madison "$package" | awk 'NR == 1 { print $3 }')
    apt-get "${private[@]}" download "$package=$version"
    dpkg-deb --extract "${package%:*}"_*.deb "$folder"
done

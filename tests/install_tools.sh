#!/usr/bin/env bash
# Provides the programs that the tests need beside Python: install_tools.sh VENV_BIN [--browser]
set -euo pipefail
bin=$(realpath "$1")
export PATH="$bin:$PATH"

link() { [ "$(dirname "$1")" = "$bin" ] || ln -sf "$1" "$bin"; }
as_root_with_apt() { [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; }

lookaway setup --also docker-compose helm prometheus | while read -r _ path; do link "$path"; done

if [ "${2-}" = --browser ] && ! command -v chromium >/dev/null; then
    if as_root_with_apt && grep -qx ID=debian /etc/os-release; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
    else
        playwright install --only-shell chromium
    fi
fi

# conda-forge's Prometheus comes without it. Debian's package is unpacked, because installing it
# would start a server.
if promtool=$(command -v promtool); then
    link "$promtool"
elif command -v apt-get >/dev/null; then
    if as_root_with_apt; then apt-get update -qq; fi
    folder=$(mktemp -d)
    trap 'rm -r "$folder"' EXIT
    cd "$folder"
    apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus
    dpkg-deb --extract ./*.deb .
    cp usr/bin/promtool "$bin"
fi

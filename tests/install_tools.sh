#!/usr/bin/env bash
# Provides the programs that the tests need beside Python: install_tools.sh VENV_BIN
set -euo pipefail
bin=$(realpath "$1")
export PATH="$bin:$PATH"

lookaway setup

as_root_with_apt() { [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; }

if ! command -v chromium >/dev/null; then
    if as_root_with_apt && grep -qx ID=debian /etc/os-release; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
    else
        playwright install --only-shell chromium
    fi
fi

# Unpacked, because installing the package would start a Prometheus server.
if ! command -v promtool >/dev/null && command -v apt-get >/dev/null; then
    if as_root_with_apt; then apt-get update -qq; fi
    folder=$(mktemp -d)
    trap 'rm -r "$folder"' EXIT
    cd "$folder"
    apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus
    dpkg-deb --extract ./*.deb .
    cp usr/bin/promtool "$bin"
fi

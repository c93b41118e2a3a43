#!/usr/bin/env bash
# Makes nats-server and PostgreSQL available to the tests, and prints the folder that holds them.
# It takes those that are installed, and otherwise unpacks its own. Only as root without micromamba does it install
# a system package, Debian's postgresql, which brings a service along.
set -euo pipefail

# PostgreSQL refuses root, so under root it runs as nobody, who may not be able to enter root's home.
if [ "$(id -u)" = 0 ]; then cache=/var/cache; else cache=${XDG_CACHE_HOME:-$HOME/.cache}; fi
folder=${TEST_SERVERS:-$cache/emotone-test-servers}
umask 022
mkdir -p "$folder/bin"
cd "$folder"

find_nats() {
    if ! PATH=$PATH:/usr/sbin command -v nats-server; then
        { apt-get download nats-server || { apt-get update && apt-get download nats-server; }; } >&2 || return
        dpkg --extract nats-server_*.deb nats && rm nats-server_*.deb && echo "$PWD/nats/usr/sbin/nats-server"
    fi
}

find_initdb() {
    local debians='/usr/lib/postgresql/*/bin/initdb'
    if command -v initdb || compgen -G "$debians"; then
        return
    elif command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --always-copy --prefix "$PWD/postgresql" --channel conda-forge postgresql >&2 &&
            echo "$PWD/postgresql/bin/initdb"
    else
        [ "$(id -u)" = 0 ] || return
        apt-get update >&2 || true # One broken source need not stop the install.
        DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends postgresql >&2 &&
            compgen -G "$debians"
    fi
}

fail() {
    echo "Cannot install $1. Put it on the PATH, or run: sudo apt install postgresql nats-server" >&2
    exit 1
}

if [ ! -x bin/nats-server ]; then
    found=$(find_nats) || fail nats-server
    ln -sf "$found" bin/nats-server
fi
if [ ! -x bin/initdb ]; then
    found=$(find_initdb | sort -V | tail -n 1) || fail PostgreSQL
    ln -sf "$(dirname "$(realpath "$found")")/postgres" "$found" bin/
fi
echo "$PWD/bin"

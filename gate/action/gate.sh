#!/usr/bin/env bash
# The steps of action.yml. `key` names this version of the tool, and `check` installs it if need be and runs it.
set -euo pipefail
toolkit=$(cd "$(dirname "$0")/../.." && pwd)
installed=$RUNNER_TEMP/cargo-outbox

if [ "$1" = key ]; then
    cd "$toolkit"
    echo "key=$(find Cargo.lock Cargo.toml gate outbox-derive outbox-runtime -type f -print0 | sort -z | xargs -0 cat | git hash-object --stdin)"
    exit
fi
if [ ! -x "$installed/bin/cargo-outbox" ]; then
    cargo install --locked --root "$installed" --path "$toolkit/gate/cargo-outbox"
fi
# The baseline is in the history.
if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
    git fetch --quiet --unshallow origin '+refs/heads/*:refs/remotes/origin/*'
fi
"$installed/bin/cargo-outbox" check --format github ${AGAINST:+--against "$AGAINST"}

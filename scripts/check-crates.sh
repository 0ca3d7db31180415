#!/usr/bin/env bash
# Fails unless each crate packages with both licences, and within the 10 MiB that crates.io allows.
set -euo pipefail
cd "$(dirname "$0")/.."

packaged=${CARGO_TARGET_DIR:-target}/package
rm -rf "$packaged"
cargo package --quiet --locked --workspace --exclude minolab-python --no-verify --allow-dirty
for name in minolab minolab-core minolab-models; do
  crate=$(echo "$packaged/$name"-[0-9]*.crate)
  for licence in LICENSE-APACHE LICENSE-MIT; do
    tar -xOf "$crate" "$(basename "$crate" .crate)/$licence" | cmp - "$licence"
  done
  bytes=$(wc -c <"$crate")
  echo "$(basename "$crate"): $bytes bytes"
  [ "$bytes" -le $((10 << 20)) ] || { echo "that is over the limit" >&2; exit 1; }
done

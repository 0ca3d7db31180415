#!/usr/bin/env bash
# Builds a wheel that pip accepts on any Linux with glibc 2.28 or later, in target/wheels.
# It needs `pip install maturin ziglang`. Any arguments go to `maturin build`.
set -euo pipefail
cd "$(dirname "$0")/.."

# Zig compiles the C and links against that glibc. Rust's own objects suit any, so unlike
# `maturin build --zig`, this reuses what `cargo build --release` has compiled.
zig=$PWD/scripts/zig-cc.sh
CC=$zig maturin build --locked --release --compatibility manylinux_2_28 "$@" -- -C "linker=$zig"

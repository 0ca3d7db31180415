#!/usr/bin/env bash
# A C compiler and linker for glibc 2.28, for build-wheel.sh.
exec maturin zig cc -- -target "$(uname -m)-linux-gnu.2.28" "$@"

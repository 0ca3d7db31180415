#!/usr/bin/env bash
# The GPU tests with the `spirv` feature, on an adapter that has cooperative matrices.
#
#   scripts/test-spirv.sh [FILTER...]
#
# It uses the driver that VK_ICD_FILENAMES names, such as a card's. With none, it installs Mesa's
# llvmpipe from conda-forge, which needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ -z "${VK_ICD_FILENAMES:-}" ]; then
  mesa=$(realpath -m "${CARGO_TARGET_DIR:-target}/mesa")
  [ -d "$mesa" ] || micromamba create --yes --quiet --prefix "$mesa" -c conda-forge 'mesa-lavapipe>=26'
  VK_ICD_FILENAMES=$(echo "$mesa"/share/vulkan/icd.d/lvp_icd.*.json)
fi
export VK_ICD_FILENAMES MINOLAB_REQUIRE_WGPU=1 MINOLAB_REQUIRE_TENSOR_CORES=1
cargo test --release --features spirv --lib --test cli -- "${@:-gpu}"

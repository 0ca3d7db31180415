#!/usr/bin/env bash
# The parity check on SwiftShader, a second compiler, under Vulkan's validation layer.
# It needs a built minolab (MINOLAB), and Debian's chromium and vulkan-validationlayers.
set -euo pipefail
minolab=${MINOLAB:-$(dirname "$0")/../target/release/minolab}
export VK_ICD_FILENAMES=${SWIFTSHADER_ICD:-/usr/lib/chromium/vk_swiftshader_icd.json}
export VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LOADER_DEBUG=layer
export VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
unset VK_DRIVER_FILES

fail() {
  printf '%s\n%s\n' "$log" "$1" >&2
  exit 1
}

log=$("$minolab" devices --check 2>&1) || fail "The parity check failed."
grep 'SwiftShader.*matches' <<<"$log" || fail "SwiftShader was not checked."
grep -q 'Insert instance layer.*VK_LAYER_KHRONOS_validation' <<<"$log" || fail "The validation layer was not loaded."
! grep -q 'Validation Error' <<<"$log" || fail "The validation layer found a fault."

# SwiftShader has no half precision, so it also shows the refusal.
! log=$("$minolab" bench --only steps --device wgpu --dtype f16 2>&1) || fail "--dtype f16 was not refused."
grep -q 'has no half precision' <<<"$log" || fail "The refusal did not name its cause."

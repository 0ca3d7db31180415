//! A board's inputs on the device, as one bit each.

use super::*;

#[cube]
pub fn is_on(bits: &[u32], start: usize, input: usize) -> u32 {
    (bits[start + input / 32] >> (input % 32) as u32) & 1
}

#[cube]
pub fn turn_on(bits: &mut Array<u32>, input: u32) {
    bits[(input / 32) as usize] |= 1u32 << (input % 32);
}

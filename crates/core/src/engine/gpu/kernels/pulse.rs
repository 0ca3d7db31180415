//! A kernel that does nothing but be counted, as every launch is.

use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pulse;

kernel!(Pulse => pulse(; spare: u32; word), |_| SCALAR);

#[cube]
fn pulse(spare: &mut [u32], word: usize, #[comptime] _spec: Pulse) {
    spare[0] = word as u32;
}

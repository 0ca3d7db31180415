//! Giving every buffer of a kernel a use.
//!
//! wgpu takes a cached kernel's bindings to be those that its code uses, and some variants of a kernel
//! leave a buffer alone. These uses never run, since a launch has at least one workgroup. The numbers are a binding too, so
//! every kernel must read one.

use burn_cubecl::cubecl::{self, prelude::*};

/// What a buffer that is only read holds.
#[cube]
pub trait Element: CubePrimitive {
    fn is_zero(value: Self) -> bool;
}

#[cube]
impl Element for u32 {
    fn is_zero(value: u32) -> bool {
        value == 0
    }
}

#[cube]
impl Element for f32 {
    fn is_zero(value: f32) -> bool {
        value == 0.0
    }
}

#[cube]
impl Element for Vector<f32, Const<4>> {
    fn is_zero(value: Vector<f32, Const<4>>) -> bool {
        value.extract(0usize) == 0.0
    }
}

#[cube]
pub fn keep_read<R: Element, W: CubePrimitive>(read: &[R], written: &mut [W]) {
    if CUBE_COUNT_X == 0 {
        let last = read.len() - 1;
        if R::is_zero(read[last]) {
            written[0] = written[1];
        }
    }
}

#[cube]
pub fn keep_written<W: CubePrimitive>(written: &mut [W]) {
    if CUBE_COUNT_X == 0 {
        written[0] = written[1];
    }
}

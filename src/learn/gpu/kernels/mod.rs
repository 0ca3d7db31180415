//! The CubeCL kernels. Each one's plain twin is the CPU's code or Burn's tensors, and
//! [`parity`](crate::learn::parity) sets the two side by side.
//!
//! A kernel is compiled for one layer's shape. Its number of rows is an argument, so that other
//! batch sizes share it.

pub(super) mod backups;
pub(super) mod cells;
pub(super) mod cover;
pub(super) mod encode;
pub(super) mod features;
pub(super) mod game;
pub(super) mod loss;
pub(super) mod moves;
pub(super) mod norm;
pub(super) mod optimizer;
pub(super) mod product;
pub(super) mod round;
mod row_inputs;
pub(super) mod samples;
mod shapes;
pub(super) mod sparse;
pub(super) mod teacher;

use burn_cubecl::cubecl::{self, prelude::*, server::Handle};

/// Four floats. Every layer is padded with zeros to whole quads.
pub(super) type Quad = Vector<f32, Const<4>>;

/// Threads in a workgroup, for kernels whose threads work alone.
pub(super) const GROUP: usize = 64;

/// The most samples or cells that one thread sums over.
pub(super) const LONGEST_SUM: usize = 1024;

/// Stands for −∞, which WGSL lacks. Every real score is above it.
pub(super) const NO_SCORE: f32 = -3e38;

/// This thread's number, in workgroups of [`GROUP`].
#[cube]
fn thread() -> usize {
    CUBE_POS * GROUP + UNIT_POS as usize
}

#[cube]
fn zeros() -> Quad {
    Quad::new(0.0f32)
}

/// The sum of `value` over a workgroup of [`GROUP`], for its first thread.
#[cube]
fn sum_over_group(value: f32) -> f32 {
    let mut values = Shared::<[f32]>::new_slice(GROUP);
    values[UNIT_POS as usize] = value;
    sync_cube();
    let mut sum = 0.0f32;
    if UNIT_POS == 0 {
        for unit in 0..GROUP {
            sum += values[unit];
        }
    }
    sum
}

/// Makes `$spec` a [`Kernel`](super::compile::Kernel) that runs `$function`. That takes the buffers
/// that it reads, those that it writes, its numbers, and last `$spec` itself.
macro_rules! kernel {
    ($spec:ty => $function:ident(
        $($read:ident: $input:ty),*; $($written:ident: $output:ty),*; $($number:ident),*
    )) => {
        impl $crate::learn::gpu::compile::Kernel for $spec {
            const NAME: &'static str = stringify!($function);
            const READ_ONLY: usize = [$(stringify!($read)),*].len();
            type Buffers<'a> = [&'a Handle; [$(stringify!($read),)* $(stringify!($written)),*].len()];
            type Numbers = [usize; [$(stringify!($number)),*].len()];

            fn threads(&self) -> usize {
                self.group_size()
            }

            fn expand(&self, builder: &mut KernelBuilder) {
                let own = BufferCompilationArg { inplace: None };
                $(let $read = <[$input] as LaunchArg>::expand(&own, builder);)*
                $(let mut $written = <[$output] as LaunchArg>::expand(&own, builder);)*
                $(let $number = <usize as LaunchArg>::expand(&(), builder);)*
                $function::expand(&builder.scope, $(&$read,)* $(&mut $written,)* $($number,)* *self);
            }
        }
    };
}
use kernel;

/// Gives each `$spec` workgroups of [`GROUP`].
macro_rules! in_plain_groups {
    ($($spec:ty),*) => {$(
        impl $spec {
            fn group_size(self) -> usize {
                GROUP
            }
        }
    )*};
}
use in_plain_groups;

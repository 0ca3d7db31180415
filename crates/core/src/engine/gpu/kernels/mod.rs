//! The CubeCL kernels. Each one's plain twin is the CPU's code or Burn's tensors, and
//! [`parity`](crate::device::parity) sets the two side by side.
//!
//! A kernel is compiled for one layer's shape. Its number of rows is an argument, so that other
//! batch sizes share it.

pub(crate) mod bindings;
mod bits;
pub(crate) mod cells;
pub(crate) mod encode;
pub(crate) mod features;
pub(crate) mod game;
pub(crate) mod loss;
pub(crate) mod moves;
pub(crate) mod norm;
pub(crate) mod optimizer;
pub(crate) mod product;
pub(crate) mod round;
mod row_inputs;
pub(crate) mod samples;
mod shapes;
pub(crate) mod sparse;
pub(crate) mod teacher;

pub(crate) use burn_cubecl::cubecl::{self, prelude::*, server::Handle};

/// Four floats. Every layer is padded with zeros to whole quads.
pub(crate) type Quad = Vector<f32, Const<4>>;

/// Threads in a workgroup, for kernels whose threads work alone.
pub(crate) const GROUP: usize = 64;

/// The most samples or cells that one thread sums over.
pub(crate) const LONGEST_SUM: usize = 1024;

/// Stands for −∞, which WGSL lacks. Every real score is above it.
pub(crate) const NO_SCORE: f32 = -3e38;

/// This thread's number, in workgroups of [`GROUP`].
#[cube]
pub(crate) fn thread() -> usize {
    CUBE_POS * GROUP + UNIT_POS as usize
}

#[cube]
pub(crate) fn zeros() -> Quad {
    Quad::new(0.0f32)
}

/// The sum of `value` over a workgroup of [`GROUP`], for its first thread.
#[cube]
pub(crate) fn sum_over_group(value: f32) -> f32 {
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
        $($read:ident: $input:ty),*;
        $first:ident: $first_output:ty $(, $written:ident: $output:ty)*;
        $($number:ident),*
    )) => {
        impl $crate::engine::gpu::compile::Kernel for $spec {
            const NAME: &'static str = stringify!($function);
            const READ_ONLY: usize = [$(stringify!($read)),*].len();
            type Buffers<'a> = [&'a Handle; 1 + [$(stringify!($read),)* $(stringify!($written)),*].len()];
            type Numbers = [usize; [$(stringify!($number)),*].len()];

            fn threads(&self) -> usize {
                self.group_size()
            }

            fn expand(&self, builder: &mut KernelBuilder) {
                use $crate::engine::gpu::kernels::bindings;
                let own = BufferCompilationArg { inplace: None };
                $(let $read = <[$input] as LaunchArg>::expand(&own, builder);)*
                let mut $first = <[$first_output] as LaunchArg>::expand(&own, builder);
                $(let mut $written = <[$output] as LaunchArg>::expand(&own, builder);)*
                $(let $number = <usize as LaunchArg>::expand(&(), builder);)*
                let scope = &builder.scope;
                $(bindings::keep_read::expand::<$input, $first_output>(scope, &$read, &mut $first);)*
                $(bindings::keep_written::expand::<$output>(scope, &mut $written);)*
                $function::expand(scope, $(&$read,)* &mut $first, $(&mut $written,)* $($number,)* *self);
            }
        }
    };
}
pub(crate) use kernel;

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
pub(crate) use in_plain_groups;

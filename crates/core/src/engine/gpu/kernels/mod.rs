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
pub(crate) mod halves;
pub(crate) mod loss;
pub(crate) mod moves;
pub(crate) mod norm;
pub(crate) mod optimizer;
pub(crate) mod product;
pub(crate) mod pulse;
pub(crate) mod round;
mod row_inputs;
pub(crate) mod samples;
mod shapes;
pub(crate) mod sparse;
pub(crate) mod teacher;
mod teams;
pub(crate) mod tower;

pub(crate) use burn_cubecl::cubecl::{self, prelude::*, server::Handle};
pub(crate) use teams::{
    Choice, TEAM, TEAMS_IN_GROUP, WIDE_GROUP, group_sum, member, sum_over_slices, team, team_best,
    team_max, team_sum,
};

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

#[cube]
pub(crate) fn sum_of(quad: Quad) -> f32 {
    quad.extract(0usize) + quad.extract(1usize) + quad.extract(2usize) + quad.extract(3usize)
}

/// A kernel's threads.
pub(crate) trait Workgroup: Copy {
    fn group_size(self) -> usize {
        GROUP
    }

    /// The fewest of them that have a share of the work, in any workgroup but those at the end of
    /// a batch. `None` for a kernel that only looks after a scalar.
    fn working(self) -> Option<usize> {
        Some(self.group_size())
    }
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
            const READ_ONLY: usize = <[&str]>::len(&[$(stringify!($read)),*]);
            type Buffers<'a> = [&'a Handle; 1 + <[&str]>::len(&[$(stringify!($read),)* $(stringify!($written)),*])];
            type Numbers = [usize; <[&str]>::len(&[$(stringify!($number)),*])];

            fn threads(&self) -> usize {
                self.group_size()
            }

            fn working_threads(&self) -> Option<usize> {
                self.working()
            }

            fn expand(&self, builder: &mut KernelBuilder) {
                let own = BufferCompilationArg { inplace: None };
                $(let $read = <[$input] as LaunchArg>::expand(&own, builder);)*
                let mut $first = <[$first_output] as LaunchArg>::expand(&own, builder);
                $(let mut $written = <[$output] as LaunchArg>::expand(&own, builder);)*
                $(let $number = <usize as LaunchArg>::expand(&(), builder);)*
                let scope = &builder.scope;
                $($crate::engine::gpu::kernels::bindings::keep_read::expand::<$input, $first_output>(scope, &$read, &mut $first);)*
                $($crate::engine::gpu::kernels::bindings::keep_written::expand::<$output>(scope, &mut $written);)*
                $function::expand(scope, $(&$read,)* &mut $first, $(&mut $written,)* $($number,)* *self);
            }
        }
    };
}
pub(crate) use kernel;

/// Gives each `$spec` workgroups of [`WIDE_GROUP`].
macro_rules! in_wide_groups {
    ($($spec:ty),*) => {$(
        impl Workgroup for $spec {
            fn group_size(self) -> usize {
                WIDE_GROUP
            }
        }
    )*};
}
pub(crate) use in_wide_groups;

/// Gives `$spec` a single thread.
macro_rules! in_one_thread {
    ($spec:ty) => {
        impl Workgroup for $spec {
            fn group_size(self) -> usize {
                1
            }

            fn working(self) -> Option<usize> {
                None
            }
        }
    };
}
pub(crate) use in_one_thread;

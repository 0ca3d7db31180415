//! The choice of instruction set, made once at run time.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The best instruction set that this processor has.
#[inline]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);
    *LEVEL
}

/// Runs plain code compiled for [`level`], which gives it hardware bit counts and wide loops.
/// The closure, and whatever it calls, gains only if marked `#[inline(always)]`.
#[inline(always)]
pub fn natively<R>(work: impl FnOnce() -> R) -> R {
    fearless_simd::dispatch!(level(), _simd => work())
}

pub(crate) fn sum_of_squares(values: &[f32]) -> f64 {
    // Separate sums let the compiler use vectors.
    let mut sums = [0.0f32; 16];
    for values in values.chunks(sums.len()) {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * value);
    }
    sums.into_iter().map(f64::from).sum()
}

/// Whether [`level`] has 32 registers of 16 floats.
pub(crate) fn has_wide_registers() -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return matches!(level(), Level::Avx512(_));
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    false
}

/// The name of [`level`], such as `Avx2` or `Neon`.
pub fn name() -> String {
    format!("{:?}", level()).chars().take_while(|&c| c != '(').collect()
}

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

/// eˣ, within 3e-7 of itself, for x from −87 to 87. It has no branch, so a loop over it can use vectors.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest whole number in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let doublings = rounded - ROUNDER;
    // ln 2 is split in two, so that the first product is exact.
    let rest = x - doublings * (355.0 / 512.0) + doublings * 2.121_944_4e-4;
    let taylor = [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0f32];
    let series = taylor.into_iter().fold(0.0, |sum: f32, factorial| sum * rest + 1.0 / factorial);
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

/// ln x in the same way, for any normal number above 0.
#[inline(always)]
pub(crate) fn ln(x: f32) -> f32 {
    let lowest = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let doublings = x.to_bits().wrapping_sub(lowest).cast_signed() >> 23;
    let rest = f32::from_bits(x.to_bits().wrapping_sub(doublings.cast_unsigned() << 23));
    // ln m = 2 artanh((m − 1) / (m + 1))
    let ratio = (rest - 1.0) / (rest + 1.0);
    let series = [7.0, 5.0, 3.0, 1.0f32]
        .into_iter()
        .fold(0.0, |sum: f32, odd| sum * ratio * ratio + 2.0 / odd);
    ratio * series + doublings as f32 * std::f32::consts::LN_2
}

pub(crate) fn sum_of_squares(values: &[f32]) -> f64 {
    // Separate sums let the compiler use vectors.
    let mut sums = [0.0f32; 16];
    let (lines, rest) = values.as_chunks::<16>();
    for values in lines {
        sums = std::array::from_fn(|lane| sums[lane] + values[lane] * values[lane]);
    }
    sums.iter_mut().zip(rest).for_each(|(sum, value)| *sum += value * value);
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

#[cfg(test)]
mod tests {
    #[test]
    fn exp_and_ln_equal_the_standard_librarys() {
        for x in (-8700..8700).map(|hundredths| hundredths as f32 / 100.0) {
            let (expected, logarithm) = (f64::from(x).exp(), f64::from(x.exp()).ln());
            assert!((f64::from(super::exp(x)) / expected - 1.0).abs() < 3e-7, "exp {x}");
            let error = (f64::from(super::ln(x.exp())) - logarithm).abs();
            assert!(error <= 3e-7 * logarithm.abs(), "ln of exp {x}");
        }
    }
}

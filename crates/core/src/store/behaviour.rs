//! Knowing a user's network by what it does, on any machine.

use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::checksum;

/// Its key in a run's identity.
pub(crate) const BEHAVIOUR: &str = "behaviour";
/// The numbers that stand for one reading.
const SUMS: usize = 6;

/// What a network was seen to do, in a few numbers. Two of them match if they differ only by rounding,
/// and stored work is used again only while they do.
///
/// ```
/// use minolab_core::network::Behaviour;
///
/// let of = |outputs: &[f32]| Behaviour::new("3 layers").with([outputs], 1e-4);
/// assert!(of(&[1.0, 2.0]).matches(&of(&[1.000001, 2.0])));
/// assert!(!of(&[1.0, 2.0]).matches(&of(&[1.01, 2.0])));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Behaviour {
    /// A digest of what must be the same exactly.
    exact: String,
    readings: Vec<Reading>,
}

/// A random projection of some tensors, which keeps the distance between two sets of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Reading {
    sums: [f32; SUMS],
    /// The distance that rounding can explain.
    tolerance: f32,
}

impl Behaviour {
    /// `exact` tells of all that rounding cannot change, such as shapes, settings or a version.
    pub fn new(exact: &str) -> Self {
        Self { exact: checksum(exact.as_bytes())[..12].into(), readings: Vec::new() }
    }

    /// Adds a reading of some `tensors`, which count alike whatever their sizes. Another machine may
    /// move each by the share `rounding` of its length.
    pub fn with<'a>(mut self, tensors: impl IntoIterator<Item = &'a [f32]>, rounding: f32) -> Self {
        let (mut sums, mut count) = ([0.0; SUMS], 0_f32);
        let mut generator = SplitMix64::seed_from_u64(0);
        // Each value goes to one sum, with a weight whose mean is 0 and whose variance is 1.
        let mut add = |value: f64| {
            let bits = generator.next_u64();
            let weight = f64::from((bits >> 32) as i32) / f64::from(i32::MAX) * 3_f64.sqrt();
            sums[bits as u32 as usize % SUMS] += weight * value;
        };
        for tensor in tensors {
            let values = tensor.iter().map(|&own| if own.is_finite() { own.into() } else { 0_f64 });
            let length = values.clone().map(|own| own * own).sum::<f64>().sqrt().max(1e-30);
            values.for_each(|own| add(own / length));
            add(length.ln());
            count += 1.0;
        }
        let sums = sums.map(|sum| sum as f32);
        // The sums are themselves rounded when they are stored.
        let stored = sums.iter().map(|sum| sum.abs()).sum::<f32>() * f32::EPSILON;
        self.readings.push(Reading { sums, tolerance: rounding * count.sqrt() + stored });
        self
    }

    /// The same, with more that must be the same exactly.
    pub(crate) fn of(self, exact: &str) -> Self {
        Self { readings: self.readings, ..Self::new(&format!("{exact} {}", self.exact)) }
    }

    /// Whether the two differ only by rounding.
    pub fn matches(&self, other: &Self) -> bool {
        let is_near = |(own, its): (&Reading, &Reading)| {
            let squares = own.sums.iter().zip(its.sums).map(|(own, its)| (own - its).powi(2));
            squares.sum::<f32>().sqrt() <= own.tolerance.max(its.tolerance)
        };
        (&self.exact, self.readings.len()) == (&other.exact, other.readings.len())
            && self.readings.iter().zip(&other.readings).all(is_near)
    }
}

/// Whether the behaviour in an `earlier` identity is known to differ from that of `now`.
pub(super) fn has_changed(earlier: &Value, now: &Value) -> bool {
    match [earlier, now].map(Behaviour::deserialize) {
        [Ok(earlier), Ok(now)] => !earlier.matches(&now),
        _ => !earlier.is_null(),
    }
}

/// Whether the identity `now` has a behaviour, and the `earlier` one has none to check it against.
pub(crate) fn is_unchecked(earlier: &Value, now: &Value) -> bool {
    earlier[BEHAVIOUR].is_null() && !now[BEHAVIOUR].is_null()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::to_json;

    #[test]
    fn rounding_is_forgiven_and_a_change_to_one_small_tensor_is_not() {
        let large: Vec<_> = (0..10_000).map(|index| (index as f32).sin() * 1e3).collect();
        let rounded: Vec<_> = large.iter().map(|own| own.next_up()).collect();
        let of = |large: &[f32], small: [f32; 2]| {
            to_json(&Behaviour::new("").with([large, &small, &[0.0; 4]], 1e-5))
        };
        let first = of(&large, [1e-3, 2e-3]);
        assert!(!has_changed(&first, &of(&rounded, [1e-3, 2e-3])));
        for small in [[1.001e-3, 2e-3], [2e-3, 1e-3], [2e-3, 4e-3], [0.0, 0.0]] {
            assert!(has_changed(&first, &of(&large, small)), "{small:?}");
        }
        assert!(!has_changed(&Value::Null, &first) && has_changed(&first, &Value::Null));
    }
}

//! Inputs for property tests.

use proptest::{prelude::*, test_runner::RngSeed};
use rand::RngExt;

use super::{Board, Generator, Position, Purpose, Rules, WIDTH, deal};

pub(crate) fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// A board of any height up to the rules', from sparse to one cell short in every row.
pub(crate) fn board(rules: Rules, generator: &mut Generator) -> Board {
    let height = generator.random_range(0..=rules.height());
    let density = [0.4, 0.8, 1.0][generator.random_range(0..3)];
    let mut columns = [0; WIDTH];
    let mut gap = 0;
    for row in 0..height {
        if row == 0 || generator.random_bool(0.3) {
            gap = generator.random_range(0..WIDTH);
        }
        for (c, column) in columns.iter_mut().enumerate() {
            *column |= u32::from(c != gap && generator.random_bool(density)) << row;
        }
    }
    for column in &mut columns {
        if generator.random_bool(0.3) {
            *column &= (1 << generator.random_range(0..=height)) - 1;
        }
    }
    Board::from_columns(columns).unwrap()
}

pub(crate) fn seeded(rules: Rules, count: usize, seed: u64) -> Vec<Position> {
    let mut generator = Purpose::Probe.stream(seed, 0);
    (0..count).map(|_| deal(board(rules, &mut generator), &mut generator)).collect()
}

/// Any rules, with 1 to `most` positions under them.
pub(crate) fn positions(most: usize) -> impl Strategy<Value = (Rules, Vec<Position>)> {
    (4..=24u32, any::<bool>(), 1..=most, any::<u64>()).prop_map(|(height, fit, count, seed)| {
        let rules = Rules::new(
            height,
            if fit { super::Overflow::FitFirst } else { super::Overflow::ClearFirst },
        )
        .unwrap();
        (rules, seeded(rules, count, seed))
    })
}

//! A sweep in TensorBoard's HParams tab: a row for each network, over its seeds.

use std::path::Path;

use super::{
    Comparison,
    cell::{Cell, HPARAMS_FILE},
};
use crate::{Result, store, tensorboard};

/// Gives each finished cell an event file with its settings and its results.
pub(super) fn write(comparison: &Comparison, root: &Path) -> Result<()> {
    for row in &comparison.rows {
        let mut settings = row.flags.clone();
        settings.extend([
            ("family".into(), row.family.into()),
            ("width".into(), row.arch.widths[0].into()),
            ("hidden_layers".into(), row.hidden_layers.into()),
            ("lr".into(), store::to_json(&row.lr)),
        ]);
        for result in &row.seeds {
            let strength = store::to_json(&result.alone);
            let columns = comparison.rules.objective().columns().iter();
            let strength = columns.map(|&column| (column, strength[column].as_f64()));
            let figures = [
                ("test_agreement", Some(result.training.test.top1)),
                ("test_loss", Some(result.training.test.loss)),
                ("training_seconds", Some(result.training.training_seconds)),
                ("parameters", Some(row.parameters as f64)),
            ];
            let figures = strength.chain(figures).filter_map(|(tag, value)| Some((tag, value?)));
            let events = [
                tensorboard::opening(0.0),
                tensorboard::hparams(&row.entry.stem(), &settings),
                tensorboard::scalars(0.0, 0, figures),
            ]
            .concat();
            let cell = Cell { entry: &row.entry, seed: result.seed };
            let path = root.join(cell.folder()).join(HPARAMS_FILE);
            if std::fs::read(&path).ok().as_ref() != Some(&events) {
                store::write(&path, &events)?;
            }
        }
    }
    Ok(())
}

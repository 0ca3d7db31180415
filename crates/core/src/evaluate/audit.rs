//! A splitting estimate, checked by a second one that searches for rare ways to lose.

use std::time::Instant;

use super::{Audit, EvalSettings, Focus, Job, Measurement, splitting};
use crate::{Result, game::Purpose};

/// The first estimate gets one part in this many of the budget.
pub(super) const PARTS: u32 = 4;
/// With no budget, the audit makes at most this many times the moves of the first estimate.
const MOST_COST: u64 = 10;
/// An audit that is unsure by more than this factor would agree with almost anything.
const ROUGH: f64 = 3.0;

impl Audit {
    /// `repeat`, as a check of `first`.
    pub(super) fn of(first: &Measurement, repeat: Measurement) -> Self {
        Self { agrees: first.ratio_to(&repeat).is_some_and(|ratio| !ratio.significant), repeat }
    }
}

pub(super) fn measure(job: Job, settings: &EvalSettings) -> Result<Measurement> {
    let start = Instant::now();
    let deadline = job.deadline.map(|end| start + end.saturating_duration_since(start) / PARTS);
    let moves = settings.moves.map(|moves| moves / u64::from(PARTS));
    let first = settings.limited(settings.precision, moves);
    let mut result = splitting::measure(Job { deadline, ..job }, &first)?;

    // A rare way to lose shows only with time, so it does not stop once it looks precise.
    let rest = settings.moves.map(|moves| moves.saturating_sub(result.moves));
    let most = settings.precision.map(|_| MOST_COST * result.moves);
    let second = settings.limited(None, rest.into_iter().chain(most).min());
    let name = format!("{} (audit)", job.name);
    let method = (Purpose::Audit, Focus::Rarity);
    let repeat = splitting::follow(Job { name: &name, ..job }, &second, method, |_, _| ())?.result;

    let audit = Audit::of(&result, repeat);
    if !audit.agrees {
        result.warnings.push(
            "the audit disagrees; trust the lower figure at most, and see why with `minolab autopsy`"
                .into(),
        );
    } else if audit.repeat.precision().is_none_or(|reached| 1.0 + reached > ROUGH) {
        result.warnings.push("the audit is too rough to say much; allow a larger budget".into());
    }
    result.audit = Some(Box::new(audit));
    Ok(result)
}

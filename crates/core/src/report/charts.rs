//! The plots that `run` and `compare` both draw.

use serde_json::Value;

use super::{Axis, Plot, Point, Series, Style};
use crate::{evaluate::Estimate, game::Objective, learn::Record, measured::Cut};

pub(crate) fn strength_axis(aim: Objective) -> Axis {
    match aim {
        Objective::Lines => Axis::log("mean lines a game"),
        Objective::Points => Axis::linear("points a piece"),
    }
}

/// The names of the plots made here.
pub(super) const NAMES: [&str; 9] = [
    "learning-curves",
    "strength-against-cost",
    "game-lengths",
    "lines-against-top-p",
    "points-against-top-p",
    "candidates-against-top-p",
    "lines-against-min-p",
    "points-against-min-p",
    "candidates-against-min-p",
];

/// One metric of a training run against another.
pub(crate) fn curve(name: &str, records: &[Record], x: &str, y: &str) -> Series {
    let point = |record: &Record| {
        let get = |key: &str| record.get(key).and_then(Value::as_f64);
        let (x, value) = (get(x)?, get(y)?);
        let [low, high] = ["low", "high"].map(|end| get(&format!("{y}_{end}")));
        Some(Point { low, high, ..Point::new(x, value) })
    };
    Series::new(name, Style::Line, records.iter().filter_map(point))
}

/// The validation loss against the samples seen. The figures between reviews are from a sample of the
/// rows, so the two kinds are not mixed in one line: the commoner is shown.
pub(crate) fn validation_curve(name: &str, records: &[Record]) -> Series {
    let [sampled, whole] = ["validation_sample_loss", "validation_loss"]
        .map(|tag| curve(name, records, "samples", tag));
    if sampled.points.len() > whole.points.len() { sampled } else { whole }
}

pub(crate) fn learning_curves(series: Vec<Series>, caption: &str) -> Plot {
    Plot {
        name: "learning-curves".into(),
        title: "Learning curves".into(),
        caption: caption.into(),
        x: Axis::linear("samples seen"),
        y: Axis::linear("cross-entropy"),
        series,
    }
}

/// An agent's decisions a second, its strength, and a label for its point.
pub(crate) type Cost = (f64, Estimate, &'static str);

/// A line for each name.
pub(crate) fn strength_against_cost(
    aim: Objective,
    agents: impl Iterator<Item = (String, Vec<Cost>)>,
) -> Plot {
    let series = |(name, points): (String, Vec<Cost>)| {
        let point =
            |(speed, lines, label): Cost| Point::estimated(1e6 / speed, lines).labelled(label);
        Series::new(&name, Style::Line, points.into_iter().map(point))
    };
    Plot {
        name: "strength-against-cost".into(),
        title: "Strength against cost".into(),
        caption: "Up and to the left is better. Cost is wall time over all threads, and includes the estimator's own work. Bars are 95% intervals.".into(),
        x: Axis::log("microseconds a decision"),
        y: strength_axis(aim),
        series: agents.map(series).collect(),
    }
}

/// One network's hybrids: the setting, the mean candidates and the strength.
pub(crate) type Sweep = (String, Vec<(Cut, f64, Estimate)>);

/// Strength and candidates against p, for each selection method. `safe_moves` is the mean number of
/// moves that do not lose, in the data.
pub(crate) fn against_p(aim: Objective, sweeps: &[Sweep], safe_moves: f64) -> Vec<Plot> {
    let mut plots = Vec::new();
    for key in ["top-p", "min-p"] {
        let own = |cut: &Cut| Some(cut.parts()).filter(|parts| parts.0 == key).map(|parts| parts.1);
        let mut values: Vec<_> =
            sweeps.iter().flat_map(|sweep| &sweep.1).filter_map(|(cut, ..)| own(cut)).collect();
        values.sort_by(f32::total_cmp);
        values.dedup();
        let series = |point: &dyn Fn(f64, f64, Estimate) -> Point| {
            let of = |(name, hybrids): &Sweep| {
                let at = |(x, &p): (usize, &f32)| {
                    let found = hybrids.iter().find(|(cut, ..)| own(cut) == Some(p));
                    found.map(|&(_, candidates, strength)| point(x as f64, candidates, strength))
                };
                Series::new(name, Style::Line, values.iter().enumerate().filter_map(at))
            };
            sweeps.iter().map(of).filter(|own| !own.points.is_empty()).collect()
        };
        let x = Axis::categories(key, values.iter().map(f32::to_string).collect());
        plots.push(Plot {
            name: format!("{aim}-against-{key}"),
            title: format!("The hybrid's {aim} against {key}"),
            caption: "The network proposes candidates and the reranker chooses among them. Bars are 95% intervals.".into(),
            x: x.clone(),
            y: strength_axis(aim),
            series: series(&|x, _, lines| Point::estimated(x, lines)),
        });
        plots.push(Plot {
            name: format!("candidates-against-{key}"),
            title: format!("Candidates against {key}"),
            caption: format!("Placements passed to the reranker. The dataset's positions offer {safe_moves:.0} on average that do not lose."),
            x,
            y: Axis::linear("mean candidates"),
            series: series(&|x, candidates, _| Point::new(x, candidates)),
        });
    }
    plots
}

/// The histogram of `name`'s games.
pub(crate) fn game_lengths(name: &str, lines: &[u64]) -> Plot {
    const BINS: u64 = 12;
    let mean = lines.iter().sum::<u64>() as f64 / lines.len().max(1) as f64;
    // A round width, such that the bins hold about four times the mean.
    let power = 10f64.powf((mean / 3.0).max(1.0).log10().floor());
    let width = ((mean / 3.0 / power).round().max(1.0) * power) as u64;
    let name_of = |bin: u64| match bin + 1 {
        BINS => format!("{} or more", bin * width),
        next => format!("{}–{}", bin * width, next * width - 1),
    };
    let count = |bin| lines.iter().filter(|&&lines| (lines / width).min(BINS - 1) == bin).count();
    let bars = (0..BINS).map(|bin| Point::new(count(bin) as f64, bin as f64));
    Plot {
        name: "game-lengths".into(),
        title: "Game lengths".into(),
        caption: format!("{} games that {name} played to the end.", lines.len()),
        x: Axis::linear("games"),
        y: Axis::categories("lines cleared", (0..BINS).map(name_of).collect()),
        series: vec![Series::new(name, Style::Bars, bars.filter(|_| !lines.is_empty()))],
    }
}

//! The report of `compare`.

use std::path::Path;

use super::{
    Comparison,
    axes::{SweepAxis, plot_name},
    cell::ALONE_FILE,
    comparison::cuts,
    distinct::distinct,
    entry::Length,
    rows::{Hybrid, Pooled, Row},
    sweep::TEACHER,
};
use crate::{
    evaluate::Estimate,
    learn::read_metrics,
    measured::cache,
    paths::Shown,
    report::{Axis, Plot, Point, Report, Series, Style, charts, terms},
    text::{counted, listed},
};

/// The names of the plots that only this report has.
pub(super) const PLOTS: [&str; 7] = [
    "strength-against-depth",
    "agreement-against-depth",
    "strength-against-samples",
    "strength-against-rows",
    "strength-against-training-time",
    "strength-against-multiply-adds",
    "validation-curves",
];
/// The most networks that a plot can tell apart.
const LINES_IN_PLOT: usize = 10;
const BARS: &str = "Each network alone. Bars are 95% intervals, and hold the variation between seeds where there are several.";
const COSTS: &str = "Up and to the left is better. Each line runs from a family's shallowest network to its deepest. A point shows its hidden layers where there is room.";

pub(super) fn build(comparison: &Comparison, root: &Path) -> Report {
    // These two have plots whether or not `--vary` names them.
    let has_no_plot = |flag: &&String| !["samples-seen", "train-rows"].contains(&flag.as_str());
    let varied = comparison.varied.iter().filter(has_no_plot);
    let mut plots: Vec<_> = varied.map(|flag| against_flag(comparison, flag)).collect();
    plots.push(strength_against_depth(comparison));
    plots.extend(against_amounts(comparison));
    let headline = plots.iter().map(|plot| plot.name.clone()).collect();
    plots.extend(against_costs(comparison));
    plots.push(agreement_against_depth(comparison));
    let (shown, which) = shown(comparison);
    plots.extend(learning_curves(comparison, &shown, which, root));
    plots.extend(hybrids(comparison, &shown, which));
    let played = comparison.rows.iter().filter(|row| row.seeds[0].alone.has_whole_games());
    let low = |row: &Row| row.alone.estimate().low;
    let file = |row: &Row| root.join(&row.seeds[0].training.model).with_file_name(ALONE_FILE);
    if let Some(row) = played.max_by(|a, b| low(a).total_cmp(&low(b)))
        && let Ok(alone) = cache::read(&file(row))
    {
        plots.push(charts::game_lengths(&comparison.label(row), &alone.game_lines));
    }
    Report {
        title: format!("minolab compare: {}", root.shown()),
        answer: comparison.opening(),
        warnings: comparison.warnings(),
        headline,
        findings: comparison.findings(),
        notes: comparison.notes(),
        tables: comparison.tables(),
        plots,
        objective: comparison.rules.objective(),
        terms: terms::SWEEP,
        settings: comparison.settings.clone(),
    }
}

/// The rows for plots that have a line for each, and words for a caption if some are left out.
fn shown(comparison: &Comparison) -> (Vec<&Row>, &'static str) {
    if comparison.rows.len() <= LINES_IN_PLOT {
        return (comparison.rows.iter().collect(), "");
    }
    let mut rows = comparison.strongest_first();
    let curves = comparison.along(SweepAxis::Depth);
    if curves.len() > 1 {
        let best = |curve: Vec<&Row>| {
            Some(curve.into_iter().max_by(|a, b| a.rank().total_cmp(&b.rank()))?.number)
        };
        let best: Vec<_> = curves.into_iter().filter_map(best).collect();
        rows.retain(|row| best.contains(&row.number));
    }
    if rows.len() <= LINES_IN_PLOT {
        return (rows, " Only the best depth of each depth curve is shown.");
    }
    rows.truncate(LINES_IN_PLOT);
    (rows, " Only the strongest networks are shown.")
}

/// A series for each group of networks that differ only along `axis`.
fn series_along(
    comparison: &Comparison,
    axis: SweepAxis,
    point: impl Fn(&Row) -> Option<Point>,
) -> Vec<Series> {
    let series = |group: Vec<&Row>| Series {
        name: comparison.group_label(group[0], axis),
        style: if axis.number(group[0]).is_some() { Style::Line } else { Style::Points },
        points: group.into_iter().filter_map(&point).collect(),
    };
    comparison.along(axis).into_iter().map(series).filter(|own| !own.points.is_empty()).collect()
}

impl Row {
    /// Its strength alone, at `x`.
    fn point(&self, x: f64) -> Point {
        Point::estimated(x, self.alone.estimate())
    }
}

/// Strength against `what`, with a series for each group along `axis`.
fn strength_against(
    comparison: &Comparison,
    (name, what): (&str, &str),
    (axis, x): (SweepAxis, Axis),
    point: impl Fn(&Row) -> Option<Point>,
) -> Plot {
    Plot {
        name: plot_name(name),
        title: format!("Strength against {what}"),
        caption: BARS.into(),
        x,
        y: charts::strength_axis(comparison.rules.objective()),
        series: series_along(comparison, axis, point),
    }
}

/// The plot that can stand alone: it says what the networks were trained on.
fn strength_against_depth(comparison: &Comparison) -> Plot {
    let (rows, depth) = (&comparison.rows, SweepAxis::Depth);
    let axes = (depth, Axis::steps("hidden layers"));
    let mut plot = strength_against(comparison, ("depth", "depth"), axes, |row| {
        Some(row.point(depth.number(row)?))
    });
    // A teacher that is far out of reach would only flatten the curves.
    let strongest = rows.iter().map(Row::rank).fold(0.0, f64::max);
    if let Some(teacher) = comparison.reranker.as_ref().filter(|reranker| reranker.agent == TEACHER)
        && let Some(lines) = teacher.estimate().mean.filter(|&lines| lines < 10.0 * strongest)
    {
        let point = Point::new(rows[0].hidden_layers as f64, lines);
        plot.series.push(Series::new(TEACHER, Style::Level, [point]));
    }
    let teachers = distinct(comparison.data.iter().filter_map(|data| data.teacher.as_ref()));
    let seeds = distinct(rows.iter().map(|row| counted(row.seeds.len() as u64, "seed")));
    let lengths = distinct(rows.iter().map(|row| match (row.entry.length, row.samples_seen) {
        (Length::Epochs(_), Some(samples)) => Length::Samples(samples),
        (length, _) => length,
    }));
    let facts = [
        Some(format!("taught by {}", listed(&teachers)))
            .filter(|words| !teachers.is_empty() && words.len() < 50),
        (lengths.len() == 1).then(|| listed(lengths)),
        (seeds.len() == 1).then(|| listed(seeds)),
        Some("95% intervals".into()),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    plot.title += &format!("\n{}\n{}", comparison.rules, facts.join(", "));
    if comparison.families_differ_in_input() {
        plot.title += "\nThe families differ in input as well as in architecture";
    }
    plot
}

fn agreement_against_depth(comparison: &Comparison) -> Plot {
    let point = |row: &Row| {
        let (low, high) = row.test_agreement_ci95;
        let percent =
            Estimate::new(Some(100.0 * row.test_agreement), (100.0 * low, Some(100.0 * high)));
        Some(Point::estimated(row.hidden_layers as f64, percent))
    };
    Plot {
        name: "agreement-against-depth".into(),
        title: "Agreement against depth".into(),
        caption: "The share of test positions where the network plays the teacher's move. Bars are 95% intervals.".into(),
        x: Axis::steps("hidden layers"),
        y: Axis::linear("agreement, %"),
        series: series_along(comparison, SweepAxis::Depth, point),
    }
}

/// Strength against the samples seen and against the data's size, with a line for each network.
/// Each is empty unless some network was given several amounts.
fn against_amounts(comparison: &Comparison) -> [Plot; 2] {
    let amounts = [
        ("samples", "samples seen", SweepAxis::Length),
        ("rows", "training rows", SweepAxis::Rows),
    ];
    amounts.map(|(name, what, axis)| {
        let mut plot = strength_against(comparison, (name, what), (axis, Axis::log(what)), |row| {
            Some(row.point(axis.number(row)?))
        });
        if plot.series.iter().all(|series| series.points.len() == 1) {
            plot.series.clear();
        }
        plot
    })
}

/// Strength against `flag`, with a line for each group of networks that differ only in that.
fn against_flag(comparison: &Comparison, flag: &str) -> Plot {
    let (axis, mut rows) = (SweepAxis::of_flag(flag), comparison.rows.iter().collect::<Vec<_>>());
    rows.retain(|row| row.heeds(flag));
    axis.sort(&mut rows);
    let names = distinct(rows.into_iter().map(|row| row.spelt(flag)));
    let place =
        |row: &Row| Some(row.point(names.iter().position(|name| *name == row.spelt(flag))? as f64));
    strength_against(comparison, (flag, flag), (axis, Axis::categories(flag, names.clone())), place)
}

fn against_costs(comparison: &Comparison) -> [Plot; 2] {
    let plot = |name, what, label, cost: fn(&Row) -> Option<f64>| {
        let point = |row: &Row| Some(row.point(cost(row)?).labelled(row.hidden_layers));
        let axes = (SweepAxis::Depth, Axis::log(label));
        Plot { caption: COSTS.into(), ..strength_against(comparison, (name, what), axes, point) }
    };
    [
        plot("training-time", "training time", "seconds of training", |row| {
            Some(row.training_seconds)
        }),
        plot("multiply-adds", "multiply-adds", "multiply-adds a move", |row| {
            row.multiply_adds.map(|count| count as f64)
        }),
    ]
}

fn learning_curves(comparison: &Comparison, rows: &[&Row], which: &str, root: &Path) -> [Plot; 2] {
    let (mut training, mut validation) = (Vec::new(), Vec::new());
    for row in rows {
        let records = read_metrics(&root.join(&row.seeds[0].training.model)).unwrap_or_default();
        training.push(charts::curve(&comparison.label(row), &records, "samples", "train_loss"));
        validation.push(charts::validation_curve(&comparison.label(row), &records));
    }
    let caption = |loss: &str| format!("The {loss} loss of each network's first seed.{which}");
    [
        Plot {
            name: "validation-curves".into(),
            title: "Validation curves".into(),
            ..charts::learning_curves(validation, &caption("validation"))
        },
        charts::learning_curves(training, &caption("training")),
    ]
}

fn hybrids(comparison: &Comparison, rows: &[&Row], which: &str) -> Vec<Plot> {
    let costs = rows.iter().map(|row| {
        let hybrids = row.hybrids.iter().map(|hybrid| &hybrid.result);
        let best = hybrids.max_by(|a, b| a.estimate().low.total_cmp(&b.estimate().low));
        let strengths = [(&row.alone, "")].into_iter().chain(best.map(|best| (best, "hybrid")));
        let point = |(own, label): (&Pooled, _)| (own.moves_per_second, own.estimate(), label);
        (comparison.label(row), strengths.map(point).collect())
    });
    let reranker = comparison.reranker.iter().map(|reranker| {
        ("reranker".into(), vec![(reranker.moves_per_second, reranker.estimate(), "")])
    });
    let mut plots =
        vec![charts::strength_against_cost(comparison.rules.objective(), costs.chain(reranker))];
    if !cuts(&comparison.rows).is_empty() {
        plots[0].caption += " Each line joins a network alone to its best hybrid.";
    }
    let sweep = |row: &&Row| {
        let hybrids = row.hybrids.iter().map(|Hybrid { cut, result }| {
            (*cut, result.mean_candidates.unwrap_or(0.0), result.estimate())
        });
        (comparison.label(row), hybrids.collect())
    };
    let sweeps: Vec<_> = rows.iter().map(sweep).collect();
    plots.extend(charts::against_p(comparison.rules.objective(), &sweeps, comparison.safe_moves));
    plots.iter_mut().for_each(|plot| plot.caption += which);
    plots
}

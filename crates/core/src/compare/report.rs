//! The report of `compare`.

use std::path::Path;

use super::{
    Comparison,
    axes::plot_name,
    cell::ALONE_FILE,
    distinct::distinct,
    entry::Length,
    rows::{Row, Strength},
    sweep::TEACHER,
};
use crate::{
    evaluate::Estimate,
    game::WIDTH,
    learn::read_metrics,
    measured::cache,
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

pub(super) fn build(comparison: &Comparison, root: &Path) -> Report {
    // These two have plots whether or not `--vary` names them.
    let varied = comparison
        .varied
        .iter()
        .filter(|flag| !["samples-seen", "train-rows"].contains(&flag.as_str()));
    let mut plots: Vec<_> = varied.map(|flag| against_flag(comparison, flag)).collect();
    plots.push(strength_against_depth(comparison));
    plots.extend(against_amounts(comparison));
    let headline = plots.iter().map(|plot| plot.name.clone()).collect();
    plots.extend(against_costs(comparison));
    plots.push(agreement_against_depth(comparison));
    let (shown, which) = shown(comparison);
    plots.extend(learning_curves(comparison, &shown, which, root));
    plots.extend(hybrids(comparison, &shown, which));
    let played = comparison
        .rows
        .iter()
        .filter(|row| row.seeds[0].alone.unfinished_games == Some(0) && row.alone.points.is_none());
    if let Some(row) = played.max_by(|a, b| a.alone.ci95.0.total_cmp(&b.alone.ci95.0))
        && let Ok(alone) =
            cache::read(&root.join(&row.seeds[0].training.model).with_file_name(ALONE_FILE))
    {
        plots.push(charts::game_lengths(&comparison.label(row), &alone.game_lines));
    }
    Report {
        title: format!("minolab compare: {}", root.display()),
        answer: comparison.answer(),
        warnings: comparison.warnings(),
        headline,
        notes: comparison.notes(),
        tables: comparison.tables(),
        plots,
        alike: alike(comparison, &shown),
        objective: comparison.rules.objective(),
        terms: &terms::SWEEP,
        settings: comparison.settings.clone(),
    }
}

/// Gives each of the `shown` rows the look of its depth curve, where no two would then share one.
fn alike(comparison: &Comparison, shown: &[&Row]) -> Vec<(String, String)> {
    let is_alone =
        |row: &&&Row| shown.iter().filter(|other| other.shares_curve_with(row)).count() == 1;
    shown
        .iter()
        .filter(is_alone)
        .map(|row| (comparison.label(row), comparison.curve_label(row)))
        .collect()
}

/// The rows for plots that have a line for each, and words for a caption if some are left out.
fn shown(comparison: &Comparison) -> (Vec<&Row>, &'static str) {
    let mut rows: Vec<_> = comparison.rows.iter().collect();
    if rows.len() <= LINES_IN_PLOT {
        return (rows, "");
    }
    let stronger_first = |a: &&Row, b: &&Row| b.alone.rank().total_cmp(&a.alone.rank());
    let curves = comparison.depth_curves();
    if curves.len() > 1 {
        rows = curves
            .into_iter()
            .filter_map(|curve| curve.into_iter().min_by(stronger_first))
            .collect();
    }
    if rows.len() <= LINES_IN_PLOT {
        return (rows, " Only the best depth of each family is shown.");
    }
    rows.sort_by(stronger_first);
    rows.truncate(LINES_IN_PLOT);
    (rows, " Only the strongest networks are shown.")
}

/// A line for each group of networks that differ only in depth.
fn by_depth<P: Into<Option<Point>>>(
    comparison: &Comparison,
    point: impl Fn(&Row) -> P,
) -> Vec<Series> {
    let series = |curve: Vec<&Row>| Series {
        name: comparison.curve_label(curve[0]),
        style: Style::Line,
        points: curve.into_iter().filter_map(|row| point(row).into()).collect(),
    };
    comparison.depth_curves().into_iter().map(series).filter(|own| !own.points.is_empty()).collect()
}

/// The plot that can stand alone: it says what the networks were trained on.
fn strength_against_depth(comparison: &Comparison) -> Plot {
    let rows = &comparison.rows;
    let mut series = by_depth(comparison, |row| {
        Point::estimated(row.hidden_layers as f64, row.alone.estimate())
    });
    // A teacher that is far out of reach would only flatten the curves.
    let strongest = rows.iter().map(|row| row.alone.rank()).fold(0.0, f64::max);
    if let Some(teacher) = comparison.reranker.as_ref().filter(|reranker| reranker.agent == TEACHER)
        && let Some(lines) = teacher.estimate().mean.filter(|&lines| lines < 10.0 * strongest)
    {
        let points = vec![Point::new(rows[0].hidden_layers as f64, lines)];
        series.push(Series { name: TEACHER.into(), style: Style::Level, points });
    }
    let teachers = distinct(comparison.data.iter().filter_map(|data| data.teacher.as_ref()));
    let seeds = distinct(rows.iter().map(|row| counted(row.seeds.len() as u64, "seed")));
    let lengths = distinct(rows.iter().map(|row| match (row.entry.length, row.samples_seen) {
        (Length::Epochs(_), Some(samples)) => Length::Samples(samples),
        (length, _) => length,
    }));
    let facts = [
        Some(format!("{WIDTH}×{}", comparison.rules.height())),
        Some(format!("taught by {}", listed(&teachers)))
            .filter(|words| !teachers.is_empty() && words.len() < 50),
        (lengths.len() == 1).then(|| listed(lengths)),
        (seeds.len() == 1).then(|| listed(seeds)),
        Some("95% intervals".into()),
    ];
    Plot {
        name: "strength-against-depth".into(),
        title: format!(
            "Strength against depth\n{}{}",
            facts.into_iter().flatten().collect::<Vec<_>>().join(", "),
            comparison
                .inputs_by_family()
                .map_or("", |_| "\nThe families differ in input as well as in architecture")
        ),
        caption: BARS.into(),
        x: Axis::steps("hidden layers"),
        y: charts::strength_axis(comparison.rules.objective()),
        series,
    }
}

fn agreement_against_depth(comparison: &Comparison) -> Plot {
    let point = |row: &Row| {
        let (low, high) = row.test_agreement_ci95;
        let percent =
            Estimate::new(Some(100.0 * row.test_agreement), (100.0 * low, Some(100.0 * high)));
        Point::estimated(row.hidden_layers as f64, percent)
    };
    Plot {
        name: "agreement-against-depth".into(),
        title: "Agreement against depth".into(),
        caption: "The share of test positions where the network plays the teacher's move. Bars are 95% intervals.".into(),
        x: Axis::steps("hidden layers"),
        y: Axis::linear("agreement, %"),
        series: by_depth(comparison, point),
    }
}

/// Strength against the samples seen and against the data's size, with a line for each network.
/// Each is empty unless some network was given several amounts.
fn against_amounts(comparison: &Comparison) -> [Plot; 2] {
    let plot = |name: &str, what: &str, varied, amount: fn(&Row) -> Option<u64>| {
        let label = |row: &Row| comparison.label_without(row, varied);
        let mut rows: Vec<_> = comparison.rows.iter().map(|row| (label(row), row)).collect();
        let names = distinct(rows.iter().map(|(name, _)| name.clone()));
        rows.sort_by_key(|(_, row)| amount(row));
        let series = |name: String| {
            let own = rows.iter().filter(|(label, _)| *label == name);
            let points = own.filter_map(|(_, row)| {
                Some(Point::estimated(amount(row)? as f64, row.alone.estimate()))
            });
            Series { points: points.collect(), name, style: Style::Line }
        };
        Plot {
            name: name.into(),
            title: format!("Strength against {what}"),
            caption: BARS.into(),
            x: Axis::log(what),
            y: charts::strength_axis(comparison.rules.objective()),
            series: if names.len() < rows.len() {
                names.into_iter().map(series).collect()
            } else {
                Vec::new()
            },
        }
    };
    [
        plot("strength-against-samples", "samples seen", "samples-seen", |row| row.samples_seen),
        plot("strength-against-rows", "training rows", "train-rows", |row| Some(row.train_rows)),
    ]
}

/// Strength against `flag`, with a line for each group of networks that differ only in that.
fn against_flag(comparison: &Comparison, flag: &str) -> Plot {
    let names = distinct(comparison.ordered_by(flag).into_iter().map(|row| row.spelt(flag)));
    let point = |row: &&Row| {
        let place = names.iter().position(|name| *name == row.spelt(flag))?;
        Some(Point::estimated(place as f64, row.alone.estimate()))
    };
    let series = |group: Vec<&Row>| Series {
        name: comparison.label_without(group[0], flag),
        style: if group[0].value(flag).is_number() { Style::Line } else { Style::Points },
        points: group.iter().filter_map(point).collect(),
    };
    Plot {
        name: plot_name(flag),
        title: format!("Strength against {flag}"),
        caption: BARS.into(),
        series: comparison.along(flag).into_iter().map(series).collect(),
        x: Axis::categories(flag, names),
        y: charts::strength_axis(comparison.rules.objective()),
    }
}

fn against_costs(comparison: &Comparison) -> [Plot; 2] {
    let plot = |name: &str, what: &str, label, cost: fn(&Row) -> Option<f64>| {
        Plot {
        name: name.into(),
        title: format!("Strength against {what}"),
        caption: "Up and to the left is better. Each line runs from a family's shallowest network to its deepest, and each point shows its hidden layers.".into(),
        x: Axis::log(label),
        y: charts::strength_axis(comparison.rules.objective()),
        series: by_depth(comparison, |row| Some(Point::estimated(cost(row)?, row.alone.estimate()).labelled(row.hidden_layers))),
    }
    };
    [
        plot("strength-against-training-time", "training time", "seconds of training", |row| {
            Some(row.training_seconds)
        }),
        plot("strength-against-multiply-adds", "multiply-adds", "multiply-adds a move", |row| {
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
        let hybrids = row.hybrids.iter().map(|hybrid| &hybrid.strength);
        let best = hybrids.max_by(|a, b| a.estimate().low.total_cmp(&b.estimate().low));
        let strengths = [(&row.alone, "")].into_iter().chain(best.map(|best| (best, "hybrid")));
        let point = |(own, label): (&Strength, _)| (own.moves_per_second, own.estimate(), label);
        (comparison.label(row), strengths.map(point).collect())
    });
    let reranker = comparison.reranker.iter().map(|reranker| {
        ("reranker".into(), vec![(reranker.moves_per_second, reranker.estimate(), "")])
    });
    let mut plots =
        vec![charts::strength_against_cost(comparison.rules.objective(), costs.chain(reranker))];
    if !comparison.cuts().is_empty() {
        plots[0].caption += " Each line joins a network alone to its best hybrid.";
    }
    let sweep = |row: &&Row| {
        let hybrids = row.hybrids.iter().map(|hybrid| {
            (hybrid.cut, hybrid.strength.mean_candidates.unwrap_or(0.0), hybrid.strength.estimate())
        });
        (comparison.label(row), hybrids.collect())
    };
    plots.extend(charts::against_p(
        comparison.rules.objective(),
        &rows.iter().map(sweep).collect::<Vec<_>>(),
    ));
    plots.iter_mut().for_each(|plot| plot.caption += which);
    plots
}

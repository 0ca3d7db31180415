//! The report of `compare`.

use std::path::Path;

use super::{
    CompareSettings,
    cell::ALONE_FILE,
    rows::{Comparison, Row},
};
use crate::{
    experiment::{
        measured,
        report::{
            Axis, Plot, Point, Report, Series, Style,
            charts::{self, LINES},
        },
    },
    learn::read_metrics,
    network::Blueprint,
};

/// The names of the plots that only this report has.
pub(super) const PLOTS: [&str; 2] = ["strength-against-depth", "agreement-against-depth"];

pub(super) fn build(comparison: &Comparison, settings: &CompareSettings, root: &Path) -> Report {
    let rows = &comparison.rows;
    // A training folder that a user has tidied away costs only its curve.
    let curve = |row: &Row| {
        charts::curve(
            &comparison.label(row),
            &read_metrics(&root.join(&row.seeds[0].model)).unwrap_or_default(),
            "samples",
            "train_loss",
        )
    };
    let costs = rows.iter().map(|row| {
        let strengths = [&row.alone].into_iter().chain(
            row.hybrids
                .iter()
                .map(|hybrid| &hybrid.strength)
                .max_by(|a, b| a.ci95.0.total_cmp(&b.ci95.0)),
        );
        (
            comparison.label(row),
            strengths.map(|strength| (strength.moves_per_second, strength.estimate())).collect(),
        )
    });
    let reranker = comparison.reranker.iter().map(|reranker| {
        ("reranker".into(), vec![(reranker.moves_per_second, reranker.estimate())])
    });
    let mut cost = charts::strength_against_cost(costs.chain(reranker));
    cost.caption += " Each line joins a network alone to its best hybrid.";
    let sweep = |row: &Row| {
        let hybrids = row.hybrids.iter().map(|hybrid| {
            (hybrid.cut, hybrid.strength.mean_candidates.unwrap_or(0.0), hybrid.strength.estimate())
        });
        (comparison.label(row), hybrids.collect())
    };

    let mut plots = vec![
        Plot {
            name: "strength-against-depth",
            title: "Strength against depth".into(),
            caption: "Each network alone. Bars are 95% intervals over the training seeds.".into(),
            x: Axis::linear("hidden layers"),
            y: Axis::log(LINES),
            series: by_depth(comparison, settings, |x, row| {
                Point::estimated(x, row.alone.estimate())
            }),
        },
        Plot {
            name: "agreement-against-depth",
            title: "Agreement against depth".into(),
            caption: "The share of test positions where the network plays the teacher's move."
                .into(),
            x: Axis::linear("hidden layers"),
            y: Axis::linear("agreement, %"),
            series: by_depth(comparison, settings, |x, row| {
                Some(Point::new(x, 100.0 * row.test_agreement))
            }),
        },
        charts::learning_curves(
            rows.iter().map(curve).collect(),
            "The training loss of each network's first seed.",
        ),
        cost,
    ];
    plots.extend(charts::against_p(&rows.iter().map(sweep).collect::<Vec<_>>()));
    let played = rows.iter().filter(|row| row.seeds[0].alone.unfinished_games == Some(0));
    if let Some(row) = played.max_by(|a, b| a.alone.ci95.0.total_cmp(&b.alone.ci95.0))
        && let Ok(alone) =
            measured::read(&root.join(&row.seeds[0].model).with_file_name(ALONE_FILE))
    {
        plots.push(charts::game_lengths(&comparison.label(row), &alone.game_lines));
    }
    Report {
        title: format!("minolab compare: {}", root.display()),
        notes: comparison.notes(),
        tables: comparison.tables(),
        plots,
        settings: comparison.settings.clone(),
    }
}

/// A line for each family of networks that differ only in depth.
fn by_depth(
    comparison: &Comparison,
    settings: &CompareSettings,
    point: impl Fn(f64, &Row) -> Option<Point>,
) -> Vec<Series> {
    let mut rows: Vec<_> = comparison.rows.iter().collect();
    rows.sort_by_key(|row| row.hidden_layers);
    let mut all: Vec<Series> = Vec::new();
    for row in rows {
        let network = Blueprint {
            arch: row.arch.clone(),
            input: row.input,
            head: row.head,
            rules: comparison.rules,
        };
        let name = format!("{}{}", settings.family(&network), comparison.variant(row));
        let index = all.iter().position(|series| series.name == name).unwrap_or_else(|| {
            all.push(Series { name, style: Style::Line, points: Vec::new() });
            all.len() - 1
        });
        all[index].points.extend(point(row.hidden_layers as f64, row));
    }
    all
}

//! What a plot shows.

use super::Axis;
use crate::{evaluate::Estimate, text::Table};

pub(crate) struct Plot {
    /// The stem of its files.
    pub name: String,
    /// Any further lines are subtitles.
    pub title: String,
    pub caption: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

pub(crate) struct Series {
    pub name: String,
    pub style: Style,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// A line, with its points marked if they are few.
    Line,
    Points,
    /// A dashed line across the plot, at the height of its one point.
    Level,
    /// Bars that lie along x from 0, on a y axis of names.
    Bars,
}

#[derive(Clone)]
pub(crate) struct Point {
    pub(super) x: f64,
    pub(super) y: f64,
    /// The ends of its interval. With only `low`, it is a lower bound.
    pub(super) low: Option<f64>,
    pub(super) high: Option<f64>,
    pub(super) label: String,
}

impl Point {
    pub fn new(x: f64, y: f64) -> Self {
        Self { x, y, low: None, high: None, label: String::new() }
    }

    /// A mean with its error bar, or else its lower bound.
    pub fn estimated(x: f64, Estimate { mean, low, high }: Estimate) -> Self {
        Self { low: Some(low), high, ..Self::new(x, mean.unwrap_or(low)) }
    }

    /// The same, with a word or a number beside it.
    pub fn labelled(self, label: impl ToString) -> Self {
        Self { label: label.to_string(), ..self }
    }

    pub(super) fn is_bound(&self) -> bool {
        self.low.is_some() && self.high.is_none()
    }
}

impl Plot {
    /// Its caption, which also explains any bounds.
    pub(super) fn full_caption(&self) -> String {
        let bounds = self.series.iter().flat_map(|series| &series.points).any(Point::is_bound);
        let arrows =
            " An arrowhead marks a lower bound: no game ended, so the mean may be far above it.";
        format!("{}{}", self.caption, if bounds { arrows } else { "" })
    }

    /// Whether anything varies along its first axis.
    pub(super) fn has_two_points(&self) -> bool {
        let mut places =
            self.series.iter().filter(|series| series.style != Style::Level).flat_map(|series| {
                series
                    .points
                    .iter()
                    .map(|point| if series.style == Style::Bars { point.y } else { point.x })
            });
        places.next().is_some_and(|first| places.any(|place| place != first))
    }

    /// Every point, for the CSV file.
    pub(super) fn table(&self) -> Table {
        let text = |axis: &Axis, value: f64| {
            axis.name(value).cloned().unwrap_or_else(|| value.to_string())
        };
        let row = |name: &String, point: &Point| {
            let [low, high] =
                [point.low, point.high].map(|end| end.map_or(String::new(), |end| end.to_string()));
            let y = if point.is_bound() { String::new() } else { text(&self.y, point.y) };
            vec![name.clone(), text(&self.x, point.x), y, low, high]
        };
        let rows = self
            .series
            .iter()
            .flat_map(|series| series.points.iter().map(|point| row(&series.name, point)));
        Table::new(&["series", &self.x.label, &self.y.label, "low", "high"], rows.collect())
    }
}

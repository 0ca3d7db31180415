//! One plot, as data and as a picture.

use plotters::{coord::Shift, prelude::*};

use super::Axis;
use crate::{Result, error::failure, evaluate::Estimate, text::Table};

const LEGEND_ROW: i32 = 20;
const FONT: (&str, u32) = ("sans-serif", 17);
const SUBTITLE: (&str, u32) = ("sans-serif", 15);
/// Okabe and Ito's colours, which stay apart for colour-blind readers, and four more. All show on
/// white and on black.
const COLOURS: [u32; 10] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x8a63d2, 0xb5365f, 0x999933,
    0x888888,
];
/// Swaps black and white for a reader with a dark theme. The background stays opaque, so the plot can
/// be read even where the page around it has the other theme.
const DARK_THEME: &str = r##"<style>@media (prefers-color-scheme: dark) {
[fill="#FFFFFF"] { fill: #0d1117 } [fill="#000000"] { fill: #e6edf3 } [stroke="#000000"] { stroke: #e6edf3 }
}</style>
"##;

pub(in crate::experiment) struct Plot {
    /// The stem of its files.
    pub name: &'static str,
    /// Any second line is a subtitle.
    pub title: String,
    pub caption: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

pub(in crate::experiment) struct Series {
    pub name: String,
    pub style: Style,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::experiment) enum Style {
    /// A line, with its points marked if they are few.
    Line,
    Points,
    /// A dashed line across the plot, at the height of its one point.
    Level,
    /// Bars that lie along x from 0, on a y axis of names.
    Bars,
}

#[derive(Clone, Copy)]
pub(in crate::experiment) struct Point {
    x: f64,
    y: f64,
    interval: Option<(f64, f64)>,
}

impl Point {
    pub fn new(x: f64, y: f64) -> Self {
        Self { x, y, interval: None }
    }

    /// A mean with its error bar; `None` where only a bound is known.
    pub fn estimated(x: f64, Estimate { mean, low, high }: Estimate) -> Option<Self> {
        Some(Self { x, y: mean?, interval: Some((low, high?)) })
    }
}

type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

impl Series {
    fn colour(&self, index: usize) -> RGBColor {
        let [_, red, green, blue] = COLOURS[index % COLOURS.len()].to_be_bytes();
        if self.style == Style::Level { BLACK } else { RGBColor(red, green, blue) }
    }
}

impl Plot {
    /// The width and height above the legend. A plot with a subtitle can stand alone, and is larger.
    fn size(&self) -> (u32, u32) {
        if self.title.contains('\n') { (680, 440) } else { (520, 340) }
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
            let (low, high) = point
                .interval
                .map(|(low, high)| (low.to_string(), high.to_string()))
                .unwrap_or_default();
            vec![name.clone(), text(&self.x, point.x), text(&self.y, point.y), low, high]
        };
        let rows = self
            .series
            .iter()
            .flat_map(|series| series.points.iter().map(|point| row(&series.name, point)));
        Table::new(&["series", &self.x.label, &self.y.label, "low", "high"], rows.collect())
    }

    pub(super) fn svg(&self) -> Result<String> {
        let legend = self.legend();
        let (width, chart_height) = self.size();
        let height = chart_height + legend.last().map_or(0, |&(_, y)| (y + LEGEND_ROW) as u32);
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
        self.draw(area, &legend)
            .map_err(|cause| failure!("cannot draw the plot {}: {cause}", self.name))?;
        Ok(svg.replacen("</svg>", &format!("{DARK_THEME}</svg>"), 1))
    }

    /// Where each series' name goes below the chart, flowing into rows. One series needs no legend.
    fn legend(&self) -> Vec<(i32, i32)> {
        let mut next = (16, 0);
        let place = |series: &Series| {
            let width = 34 + 8 * series.name.chars().count() as i32;
            if next.0 > 16 && next.0 + width > self.size().0 as i32 {
                next = (16, next.1 + LEGEND_ROW);
            }
            next.0 += width;
            (next.0 - width, next.1)
        };
        if self.series.len() > 1 { self.series.iter().map(place).collect() } else { Vec::new() }
    }

    fn draw(&self, area: DrawingArea<SVGBackend, Shift>, legend: &[(i32, i32)]) -> Drawn {
        area.fill(&WHITE)?;
        let (above, below) = area.split_vertically(self.size().1);
        let points = || self.series.iter().flat_map(|series| &series.points);
        let base = self.series.iter().any(|series| series.style == Style::Bars).then_some(0.0);
        let x = self.x.fit(points().map(|point| point.x).chain(base));
        let y = self.y.fit(
            points()
                .flat_map(|point| {
                    [
                        Some(point.y),
                        point.interval.map(|ends| ends.0),
                        point.interval.map(|ends| ends.1),
                    ]
                })
                .flatten(),
        );
        let across = x.range();
        let (title, subtitle) = self.title.split_once('\n').unzip();
        let mut above = above.titled(title.unwrap_or(&self.title), ("sans-serif", 21))?;
        if let Some(subtitle) = subtitle {
            above = above.titled(subtitle, SUBTITLE)?;
        }
        let mut chart = ChartBuilder::on(&above)
            .margin(8)
            .margin_right(20)
            .x_label_area_size(46)
            .y_label_area_size(36 + 8 * y.label_width().min(24) as u32)
            .build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .x_desc(&self.x.label)
            .y_desc(&self.y.label)
            .label_style(FONT)
            .bold_line_style(BLACK.mix(0.1))
            .draw()?;

        for (index, series) in self.series.iter().enumerate() {
            let (colour, points) = (series.colour(index), &series.points);
            if series.style == Style::Level {
                for point in points {
                    let ends = [(across.start, point.y), (across.end, point.y)];
                    chart.draw_series(DashedLineSeries::new(ends, 6, 5, colour.stroke_width(1)))?;
                }
                continue;
            }
            if series.style == Style::Bars {
                chart.draw_series(points.iter().map(|point| {
                    Rectangle::new(
                        [(0.0, point.y - 0.4), (point.x, point.y + 0.4)],
                        colour.filled(),
                    )
                }))?;
                continue;
            }
            if series.style == Style::Line {
                chart.draw_series(LineSeries::new(
                    points.iter().map(|point| (point.x, point.y)),
                    colour.stroke_width(2),
                ))?;
            }
            let bar = |point: &Point| {
                point.interval.map(|(low, high)| {
                    ErrorBar::new_vertical(point.x, low, point.y, high, colour, 8)
                })
            };
            chart.draw_series(points.iter().filter_map(bar))?;
            if series.style == Style::Points || points.len() <= 12 {
                chart.draw_series(
                    points.iter().map(|point| Circle::new((point.x, point.y), 4, colour.filled())),
                )?;
            }
        }
        for (index, (series, &(x, y))) in self.series.iter().zip(legend).enumerate() {
            below.draw(&Rectangle::new(
                [(x, y + 2), (x + 12, y + 14)],
                series.colour(index).filled(),
            ))?;
            below.draw(&Text::new(series.name.as_str(), (x + 18, y + 2), FONT))?;
        }
        area.present()
    }
}

//! Drawing a plot as SVG.

use plotters::{coord::Shift, prelude::*};

use super::{Plot, Point, Series, Style, axis::Fitted, look::Look};
use crate::{Result, error::failure};

const ROW: i32 = 20;
const FONT: (&str, u32) = ("sans-serif", 17);
const SMALL: (&str, u32) = ("sans-serif", 16);
/// About the width of a letter of those fonts.
const LETTER: i32 = 7;
/// The width of a series' sample in the legend.
const SWATCH: i32 = 34;
/// An arrowhead, which marks a lower bound.
const ARROW: [(i32, i32); 3] = [(0, -12), (6, 0), (-6, 0)];
/// Swaps black and white for a reader with a dark theme. The background stays opaque, so the plot can
/// be read even where the page around it has the other theme.
const DARK_THEME: &str = r##"<style>@media (prefers-color-scheme: dark) {
[fill="#FFFFFF"] { fill: #0d1117 } [fill="#000000"] { fill: #e6edf3 } [stroke="#000000"] { stroke: #e6edf3 }
}</style>
"##;

type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Fitted, Fitted>>;

/// The screen that a picture is for. Shrinking a wide one would make its text too small for a phone.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Screen {
    Wide,
    Phone,
}

pub(super) struct Picture<'a> {
    plot: &'a Plot,
    /// Those of its series.
    looks: &'a [Look],
    /// The width, and the height above the legend.
    size: (i32, i32),
    /// The title's lines, each with whether it is a subtitle.
    heading: Vec<(String, bool)>,
    /// Where each series' entry goes below the chart, and the lines of its name.
    legend: Vec<((i32, i32), Vec<String>)>,
}

/// `text` in lines of about `pixels`.
fn wrapped(text: &str, pixels: i32) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if LETTER * ((line.len() + word.len()) as i32) < pixels => {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.into()),
        }
    }
    lines
}

impl<'a> Picture<'a> {
    pub fn new(plot: &'a Plot, looks: &'a [Look], screen: Screen) -> Self {
        let (title, subtitles) = plot.title.split_once('\n').unwrap_or((&plot.title, ""));
        // A plot with a subtitle can stand alone, and is larger.
        let (width, height) = match screen {
            Screen::Phone => (340, 280),
            Screen::Wide if subtitles.is_empty() => (520, 320),
            Screen::Wide => (680, 400),
        };
        let small = subtitles.lines().flat_map(|line| wrapped(line, width - 16));
        let heading: Vec<_> = (wrapped(title, width * 3 / 4).into_iter().map(|line| (line, false)))
            .chain(small.map(|line| (line, true)))
            .collect();
        let height = height.max(70 + ROW * plot.y.names() as i32) + ROW * heading.len() as i32;

        let (mut next, mut rows) = ((12, 0), 0);
        let place = |series: &Series| {
            let lines = wrapped(&series.name, width - 24 - SWATCH);
            let own = SWATCH + 16 + LETTER * series.name.chars().count() as i32;
            if next.0 > 12 && next.0 + own > width {
                next = (12, next.1 + ROW * std::mem::take(&mut rows));
            }
            rows = rows.max(lines.len() as i32);
            next.0 += own;
            ((next.0 - own, next.1), lines)
        };
        // One series needs no legend.
        let named = if plot.series.len() > 1 { &plot.series[..] } else { &[] };
        Self {
            plot,
            looks,
            size: (width, height),
            heading,
            legend: named.iter().map(place).collect(),
        }
    }

    pub fn svg(&self) -> Result<String> {
        let ends = self.legend.iter().map(|((_, y), lines)| y + ROW * lines.len() as i32);
        let size = (self.size.0 as u32, (self.size.1 + ends.max().unwrap_or(0)) as u32);
        let mut svg = String::new();
        self.draw(SVGBackend::with_string(&mut svg, size).into_drawing_area())
            .map_err(|cause| failure!("cannot draw the plot {}: {cause}", self.plot.name))?;
        Ok(svg.replacen("</svg>", &format!("{DARK_THEME}</svg>"), 1))
    }

    fn draw(&self, area: Area) -> Drawn {
        area.fill(&WHITE)?;
        let (mut above, below) = area.split_vertically(self.size.1);
        for (line, small) in &self.heading {
            above = above.titled(line, if *small { SMALL } else { ("sans-serif", 21) })?;
        }
        let Plot { x, y, series, .. } = self.plot;
        let points = || series.iter().flat_map(|series| &series.points);
        let base = series.iter().any(|series| series.style == Style::Bars).then_some(0.0);
        let y = y.fit(points().flat_map(|point| [Some(point.y), point.low, point.high]).flatten());
        let margin = 36 + LETTER * y.label_width().min(24) as i32;
        let x =
            x.fit(points().map(|point| point.x).chain(base)).thinned(self.size.0 - margin, LETTER);
        let labels = (x.label(), y.label());
        let mut chart = ChartBuilder::on(&above)
            .margin(8)
            .margin_right(24)
            .x_label_area_size(46)
            .y_label_area_size(margin)
            .build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .x_desc(labels.0)
            .y_desc(labels.1)
            .label_style(FONT)
            .bold_line_style(BLACK.mix(0.1))
            .draw()?;
        for (series, &look) in series.iter().zip(self.looks) {
            draw_series(&mut chart, series, look)?;
        }
        for ((series, &look), (place, lines)) in series.iter().zip(self.looks).zip(&self.legend) {
            draw_entry(&below, series.style, look, *place, lines)?;
        }
        area.present()
    }
}

/// A series' colour, and the dashes of its line.
fn stroke(style: Style, look: Look) -> (ShapeStyle, Option<(u32, u32)>) {
    match style {
        Style::Level => (BLACK.stroke_width(1), Some((6, 5))),
        _ => (look.colour().stroke_width(2), look.dashes()),
    }
}

fn draw_series(chart: &mut Chart, Series { style, points, .. }: &Series, look: Look) -> Drawn {
    let (colour, (line, dashes)) = (look.colour(), stroke(*style, look));
    let places: Vec<_> = match (style, points.first()) {
        (Style::Level, Some(level)) => {
            vec![(chart.x_range().start, level.y), (chart.x_range().end, level.y)]
        }
        _ => points.iter().map(|point| (point.x, point.y)).collect(),
    };
    match (style, dashes) {
        (Style::Bars, _) => {
            let bar = |&(x, y): &(f64, f64)| {
                Rectangle::new([(0.0, y - 0.4), (x, y + 0.4)], colour.filled())
            };
            return chart.draw_series(places.iter().map(bar)).map(drop);
        }
        (Style::Points, _) => {}
        (_, Some((dash, gap))) => {
            chart.draw_series(DashedLineSeries::new(places, dash, gap, line))?;
        }
        (_, None) => {
            chart.draw_series(LineSeries::new(places, line))?;
        }
    }
    if *style == Style::Level {
        return Ok(());
    }
    let bar = |point: &Point| {
        Some(ErrorBar::new_vertical(point.x, point.low?, point.y, point.high?, colour, 8))
    };
    chart.draw_series(points.iter().filter_map(bar))?;
    let marked = points.iter().filter(|point| point.is_bound() || points.len() <= 12);
    chart.draw_series(marked.map(|point| {
        let corners = if point.is_bound() { ARROW.into() } else { look.marker() };
        EmptyElement::at((point.x, point.y)) + Polygon::new(corners, colour.filled())
    }))?;
    let labelled = points.iter().filter(|point| !point.label.is_empty());
    let font = SMALL.into_font().color(&colour);
    let label = |point: &Point| {
        EmptyElement::at((point.x, point.y)) + Text::new(point.label.clone(), (7, 3), font.clone())
    };
    chart.draw_series(labelled.map(label)).map(drop)
}

fn draw_entry(
    area: &Area,
    style: Style,
    look: Look,
    (x, y): (i32, i32),
    lines: &[String],
) -> Drawn {
    let ((line, dashes), middle) = (stroke(style, look), (x + SWATCH / 2 - 3, y + 8));
    let (dash, gap) = dashes.map_or((SWATCH, 0), |(dash, gap)| (dash as i32, gap as i32));
    for start in (0..SWATCH - 6).step_by((dash + gap) as usize) {
        let ends = [start, (start + dash).min(SWATCH - 6)].map(|at| (x + at, middle.1));
        area.draw(&PathElement::new(ends, line))?;
    }
    if style != Style::Level {
        area.draw(
            &(EmptyElement::at(middle) + Polygon::new(look.marker(), look.colour().filled())),
        )?;
    }
    (0..).zip(lines).try_for_each(|(row, text)| {
        area.draw(&Text::new(text.as_str(), (x + SWATCH, y + 2 + ROW * row), FONT))
    })
}

//! Linear, logarithmic and named axes behind one plotters coordinate.

use std::ops::Range;

use plotters::coord::{
    ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter},
    types::RangedCoordf64,
};

use crate::text::figure;

#[derive(Clone)]
pub(crate) struct Axis {
    pub(super) label: String,
    scale: Scale,
}

#[derive(Clone)]
enum Scale {
    Linear,
    /// Logarithmic, unless the values span too little for that to help.
    Log,
    /// A few whole numbers, each with its tick. They are spaced by their logarithms if they span
    /// enough for that to help.
    Steps,
    /// The values 0, 1, 2 and so on stand for these names.
    Categories(Vec<String>),
}

impl Axis {
    pub fn linear(label: &str) -> Self {
        Self { label: label.into(), scale: Scale::Linear }
    }

    pub fn log(label: &str) -> Self {
        Self { label: label.into(), scale: Scale::Log }
    }

    pub fn steps(label: &str) -> Self {
        Self { label: label.into(), scale: Scale::Steps }
    }

    pub fn categories(label: &str, names: Vec<String>) -> Self {
        Self { label: label.into(), scale: Scale::Categories(names) }
    }

    pub(super) fn is_log(&self) -> bool {
        matches!(self.scale, Scale::Log)
    }

    /// Its names, if it is an axis of names.
    pub(super) fn names(&self) -> &[String] {
        if let Scale::Categories(names) = &self.scale { names } else { &[] }
    }

    pub(super) fn name(&self, value: f64) -> Option<&String> {
        self.names().get(value.round() as usize)
    }

    /// A coordinate that holds `values` with a margin.
    pub(super) fn fit(&self, values: impl Iterator<Item = f64>) -> Fitted {
        let values: Vec<_> = values.collect();
        let high = values.iter().copied().fold(f64::MIN, f64::max);
        let low = values.iter().copied().filter(|&value| value > 0.0).fold(high, f64::min);
        let (log, range, ticks) = match &self.scale {
            Scale::Categories(names) => {
                let count = names.len() as u32;
                (false, -0.5..f64::from(count) - 0.5, (0..count).map(f64::from).collect())
            }
            Scale::Steps if low > 0.0 && high / low > 5.0 => {
                let range = padded(low.log10(), high.log10());
                let mut ticks = values.clone();
                ticks.sort_by(f64::total_cmp);
                // Labels need room.
                ticks.dedup_by(|next, kept| {
                    (*next / *kept).log10() < (range.end - range.start) / 20.0
                });
                (true, range, ticks)
            }
            Scale::Log if low > 0.0 && high / low > 5.0 => {
                let (range, decades) = (padded(low.log10(), high.log10()), (high / low).log10());
                let steps: &[f64] = if decades < 3.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
                let powers = (range.start.floor() as i32..=range.end.ceil() as i32)
                    .step_by((decades / 8.0).ceil() as usize);
                let ticks =
                    powers.flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)));
                (true, range.clone(), ticks.filter(|tick| range.contains(&tick.log10())).collect())
            }
            _ => {
                let range = padded(values.iter().copied().fold(high, f64::min), high);
                let mut ticks = RangedCoordf64::from(range.clone()).key_points(7);
                // Counts get no ticks between whole numbers.
                if values.iter().all(|value| value.fract() == 0.0) {
                    ticks.retain(|tick| (tick - tick.round()).abs() < 1e-9);
                }
                (false, range, ticks)
            }
        };
        Fitted { axis: self.clone(), log, range, ticks }
    }
}

fn padded(low: f64, high: f64) -> Range<f64> {
    let margin = if high > low { 0.06 * (high - low) } else { 0.1 * high.abs().max(1.0) };
    low - margin..high + margin
}

#[derive(Clone)]
pub(super) struct Fitted {
    axis: Axis,
    log: bool,
    /// In logarithms if `log`.
    range: Range<f64>,
    ticks: Vec<f64>,
}

impl Fitted {
    /// What it measures, and whether its scale is logarithmic.
    pub fn label(&self) -> String {
        format!("{}{}", self.axis.label, if self.log { " (log scale)" } else { "" })
    }

    /// The same, with only the ticks whose labels fit side by side in `pixels`, at `letter` pixels a
    /// letter. Names are all kept.
    pub fn thinned(mut self, pixels: i32, letter: i32) -> Self {
        let (mut ticks, room) = (self.ticks.clone(), letter * (self.label_width() as i32 + 2));
        if self.axis.names().is_empty() {
            let place = |tick: &f64| self.map(tick, (0, pixels));
            ticks.dedup_by(|next, kept| place(next) - place(kept) < room);
        }
        self.ticks = ticks;
        self
    }

    /// The same, with `share` of its length added at each end.
    pub fn widened(self, share: f64) -> Self {
        let more = share * (self.range.end - self.range.start);
        Self { range: self.range.start - more..self.range.end + more, ..self }
    }

    /// The characters in its longest tick label.
    pub fn label_width(&self) -> usize {
        self.ticks.iter().map(|tick| self.format_ext(tick).chars().count()).max().unwrap_or(0)
    }
}

impl Ranged for Fitted {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let value = if self.log { value.max(f64::MIN_POSITIVE).log10() } else { *value };
        let share =
            ((value - self.range.start) / (self.range.end - self.range.start)).clamp(0.0, 1.0);
        start + (share * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        let Range { start, end } = self.range;
        if self.log { 10f64.powf(start)..10f64.powf(end) } else { start..end }
    }
}

impl ValueFormatter<f64> for Fitted {
    fn format_ext(&self, &value: &f64) -> String {
        let short = |value: f64| format!("{}", (value * 1e6).round() / 1e6 + 0.0);
        match self.axis.name(value) {
            Some(name) => name.clone(),
            None if value.abs() >= 1e9 => format!("{:e}", value as f32),
            None if value.abs() >= 1e6 => format!("{}M", short(value / 1e6)),
            None if value.abs() >= 1e5 => format!("{}k", short(value / 1e3)),
            None if value.abs() >= 1e3 => figure(value),
            None => short(value),
        }
    }
}

//! How a series is told from the others: its colour, its marker and its dashes.

use plotters::style::{Color, HSLColor, RGBColor};

/// Okabe and Ito's colours, which stay apart for colour-blind readers, and four more. All show on
/// white and on black.
const COLOURS: [u32; 10] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x8a63d2, 0xb5365f, 0x999933,
    0x888888,
];
/// The corners of each marker, in pixels from its centre. None is like the arrowhead of a lower bound.
const MARKERS: [&[(i32, i32)]; 7] = [
    &[(-2, -4), (2, -4), (4, -2), (4, 2), (2, 4), (-2, 4), (-4, 2), (-4, -2)],
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -6), (5, 0), (0, 6), (-5, 0)],
    &[(-5, -4), (5, -4), (0, 5)],
    &[(-5, -4), (5, 4), (5, -4), (-5, 4)],
    &[(0, -7), (2, -2), (7, 0), (2, 2), (0, 7), (-2, 2), (-7, 0), (-2, -2)],
    &[(-4, -5), (4, 5), (-4, 5), (4, -5)],
];
/// The lengths of a dash and of the gap after it.
const DASHES: [Option<(u32, u32)>; 4] = [None, Some((9, 5)), Some((3, 4)), Some((16, 5))];

/// The number of a series among all those of a report.
#[derive(Clone, Copy)]
pub(super) struct Look(pub usize);

impl Look {
    /// Past the chosen colours, each turns the hue by the golden angle, so that none comes again.
    pub fn colour(self) -> RGBColor {
        if let Some(colour) = COLOURS.get(self.0) {
            let [_, red, green, blue] = colour.to_be_bytes();
            return RGBColor(red, green, blue);
        }
        let (hue, lightness) = ((self.0 as f64 * 0.381_966).fract(), [0.4, 0.55][self.0 % 2]);
        let (red, green, blue) = HSLColor(hue, 0.7, lightness).to_backend_color().rgb;
        RGBColor(red, green, blue)
    }

    pub fn marker(self) -> &'static [(i32, i32)] {
        MARKERS[self.0 % MARKERS.len()]
    }

    pub fn dashes(self) -> Option<(u32, u32)> {
        DASHES[self.0 / COLOURS.len() % DASHES.len()]
    }
}

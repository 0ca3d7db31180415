//! Recording the view as a GIF.

use std::{convert::Infallible, fs::File, io::Read, path::Path};

use embedded_graphics::{
    mono_font::{
        MonoTextStyle,
        iso_8859_1::{FONT_8X13, FONT_8X13_BOLD},
    },
    pixelcolor::Gray8,
    prelude::*,
    primitives::Rectangle,
    text::{Baseline, Text},
};
use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::{Color, Modifier},
    widgets::Widget,
};

use super::{
    Session,
    view::{View, WELL},
};
use crate::{Progress, Result, error::failure, paths::Shown, store, text::whole};

/// A character's size in pixels.
const CELL: Size = Size::new(8, 16);
/// Characters across the panel beside the board.
const PANEL: u16 = 48;
/// Numbers in the terminal palette. The view uses none of the first 16, so 0 can mean "unchanged".
const UNCHANGED: u8 = 0;
const PAPER: u8 = 234;
const INK: u8 = 252;

/// The red, green and blue of each of a terminal's 256 colours, from 16 on.
fn palette() -> Vec<u8> {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let colour = |number: u8| match number {
        ..16 => [0; 3],
        232.. => [8 + 10 * (number - 232); 3],
        _ => [36, 6, 1].map(|unit| level((number - 16) / unit % 6)),
    };
    (0..=255).flat_map(colour).collect()
}

/// Pixels as numbers in the palette, which pass through the drawing crate as greys.
struct Canvas {
    size: Size,
    pixels: Vec<u8>,
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        self.size
    }
}

impl DrawTarget for Canvas {
    type Color = Gray8;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Gray8>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(Point { x, y }, colour) in pixels {
            self.pixels[y as usize * self.size.width as usize + x as usize] = colour.luma();
        }
        Ok(())
    }
}

/// `buffer` as pixels, with a margin of one character.
fn paint(buffer: &Buffer, size: Size) -> Vec<u8> {
    let mut canvas = Canvas { size, pixels: vec![PAPER; (size.width * size.height) as usize] };
    for (place, cell) in buffer.area.positions().zip(&buffer.content) {
        let corner = Point::new(
            i32::from(place.x + 1) * CELL.width as i32,
            (2 * i32::from(place.y) + 1) * CELL.height as i32 / 2,
        );
        if let Color::Indexed(number) = cell.bg {
            let Ok(()) = canvas.fill_solid(&Rectangle::new(corner, CELL), Gray8::new(number));
        }
        if let Some(letter) = cell.symbol().chars().next().filter(|&letter| letter != ' ') {
            let font =
                if cell.modifier.contains(Modifier::BOLD) { &FONT_8X13_BOLD } else { &FONT_8X13 };
            let ink = Gray8::new(if let Color::Indexed(number) = cell.fg { number } else { INK });
            let (text, style) = (letter.to_string(), MonoTextStyle::new(font, ink));
            let Ok(_) = Text::with_baseline(&text, corner + Point::new(0, 2), style, Baseline::Top)
                .draw(&mut canvas);
        }
    }
    canvas.pixels
}

/// A recording may replace an earlier one, but nothing else.
fn check_replaceable(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    let replaceable = !path.exists()
        || (path.is_file()
            && File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)).is_ok()
            && b"GIF8".starts_with(&start));
    replaceable
        .then_some(())
        .ok_or_else(|| failure!("{} exists and is not a GIF; choose another file", path.shown()))
}

/// Writes a picture of each of the next `moves` moves, shown at `pace` a second.
pub(crate) fn record(
    session: &mut Session,
    path: &Path,
    moves: u64,
    pace: f64,
    progress: &dyn Progress,
) -> Result<()> {
    check_replaceable(path)?;
    let failed = |cause| failure!("cannot encode {}: {cause}", path.shown());
    let area = Rect::new(0, 0, WELL + 1 + PANEL, (session.rules().height() as u16 + 1).max(13));
    let size = CELL.component_mul(Size::new(u32::from(area.width) + 2, u32::from(area.height) + 1));
    let (width, height) = (size.width as u16, size.height as u16);
    let mut encoder = gif::Encoder::new(Vec::new(), width, height, &palette()).map_err(failed)?;
    encoder.set_repeat(gif::Repeat::Infinite).map_err(failed)?;
    let mut shown = vec![UNCHANGED; usize::from(width) * usize::from(height)];
    for done in 0..moves {
        let (scene, mut buffer) = (session.scene()?, Buffer::empty(area));
        store::cancel::check()?;
        View { scene: &scene, footer: Vec::new(), colour: true }.render(area, &mut buffer);
        let pixels = paint(&buffer, size);
        let change = |(&new, &old)| if new == old { UNCHANGED } else { new };
        let changes: Vec<_> = pixels.iter().zip(&shown).map(change).collect();
        let mut frame = gif::Frame::from_indexed_pixels(width, height, changes, Some(UNCHANGED));
        // Delays are in hundredths of a second, and browsers slow down any below 2.
        (frame.delay, frame.dispose) =
            ((100.0 / pace).round().max(2.0) as u16, gif::DisposalMethod::Keep);
        encoder.write_frame(&frame).map_err(failed)?;
        shown = pixels;
        session.play(scene.choice())?;
        progress.update("watch", done + 1, moves, &|| format!("{} moves", whole(moves)));
    }
    store::write(path, &encoder.into_inner().map_err(failed)?)
}

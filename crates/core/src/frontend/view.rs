//! Drawing a scene in character cells, for a terminal or a GIF.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    style::{Color, Style, Stylize},
    text::{Line, Span, Text},
    widgets::Widget,
};

use super::session::{Scene, Score};
use crate::{
    agent::Explained,
    game::{Piece, WIDTH},
    text::{Table, counted, percent, whole},
};

/// Characters across the board with its walls. A cell is two wide, which makes it square.
pub(super) const WELL: u16 = 2 * (WIDTH as u16 + 2);
/// The narrowest panel worth drawing beside it.
const LEAST_PANEL: u16 = 16;

/// Colours are numbers in the 256-colour palette that terminals share.
const PIECES: [u8; 7] = [44, 220, 134, 77, 167, 69, 208];
const WALL: u8 = 240;
const CHOSEN: u8 = 114;

pub(super) struct View<'a> {
    pub scene: &'a Scene,
    /// The pace and the keys.
    pub footer: Vec<String>,
    pub colour: bool,
}

impl View<'_> {
    fn style(&self, colour: u8) -> Style {
        if self.colour { Style::new().fg(Color::Indexed(colour)) } else { Style::new() }
    }

    /// A solid cell, or `plain` without colour.
    fn block(&self, colour: u8, plain: &'static str) -> Span<'static> {
        if self.colour { "  ".bg(Color::Indexed(colour)) } else { plain.into() }
    }

    /// The board in `rows` lines, with the chosen placement outlined. In a low window it shows the
    /// rows around that placement.
    fn well(&self, rows: u32) -> Text<'static> {
        let Scene { position, paint, rules, .. } = self.scene;
        let choice = self.scene.choice();
        let chosen = choice.map_or([0; WIDTH], |choice| rules.cells_filled(position, choice));
        let placed = choice.and_then(|choice| rules.piece_placed(position, choice));
        let outline = self.style(PIECES[placed.unwrap_or(position.piece).index()]).bold();
        let top = (u32::BITS - chosen.iter().fold(0, |rows, cells| rows | cells).leading_zeros())
            .max(rows.saturating_sub(1))
            .min(rules.height());
        let line = |row: u32| {
            let cell = |column: usize| match paint.get(row as usize).and_then(|row| row[column]) {
                Some(piece) => self.block(PIECES[piece.index()], "##"),
                None if chosen[column] >> row & 1 == 1 => Span::styled("[]", outline),
                None => Span::styled(" .", self.style(WALL)),
            };
            let (left, right) = (self.block(WALL, " |"), self.block(WALL, "| "));
            [left].into_iter().chain((0..WIDTH).map(cell)).chain([right]).collect()
        };
        let floor = Line::from(vec![self.block(WALL, "--"); WIDTH + 2]);
        (0..top).rev().map(line).chain([floor]).collect()
    }

    fn standing(&self) -> String {
        let Score { lines, points, .. } = self.scene.score;
        let points = points.map(|points| format!("{}, ", counted(points, "point")));
        format!("{}{}", points.unwrap_or_default(), counted(lines, "line"))
    }

    fn header(&self) -> Vec<Line<'static>> {
        let Scene { agent, rules, score, position, .. } = self.scene;
        let letter = |piece: Piece| {
            Span::styled(format!(" {piece}"), self.style(PIECES[piece.index()]).bold())
        };
        let mut pieces = Line::from(vec!["Piece".into(), letter(position.piece)]);
        if rules.preview() > 0 {
            pieces.extend([Span::from(", then")].into_iter().chain(position.preview().map(letter)));
        }
        if rules.has_hold() {
            pieces.extend([Span::from(", held"), position.held().map_or(" -".into(), letter)]);
        }
        let mut game = format!("{}, {}", self.standing(), counted(score.moves, "move"));
        if let Some(lines) = score.last_game_lines {
            game += &format!("; last game {}", whole(lines));
        }
        let mut lines =
            vec![agent.clone().bold().into(), rules.with_scoring(None).to_string().into()];
        lines.extend(rules.scoring().map(|scoring| scoring.to_string().into()));
        lines.extend([game.into(), pieces, Line::default()]);
        lines
    }

    /// The best `count` placements, in the network's order if there is one. The one played is always there.
    fn candidates(&self, count: usize) -> Vec<Line<'static>> {
        let Some(choice) = self.scene.choice() else {
            return vec!["Every placement loses.".bold().into()];
        };
        let key = |explained: &Explained| {
            explained.probability.or(explained.score).unwrap_or(f32::NEG_INFINITY)
        };
        let mut all = Vec::from_iter(&self.scene.explanation.placements);
        all.retain(|explained| !explained.game_over || explained.placement == choice);
        all.sort_by(|a, b| key(b).total_cmp(&key(a)));
        let rank = all.iter().position(|explained| explained.placement == choice).unwrap_or(0);
        let place = rank.min(count.saturating_sub(1));
        all.swap(place, rank);
        all.truncate(count.max(1));

        let row = |explained: &Explained| {
            let mark = if explained.placement == choice { '>' } else { ' ' };
            let score = explained.score.map_or("-".into(), |score| format!("{score:.2}"));
            let cells = [
                Some(("  shape", format!("{mark} {}", explained.label()))),
                Some(("column", explained.column.to_string())),
                explained.probability.map(|own| ("prob.", format!("{:>6}", percent(own.into())))),
                explained.risk.map(|risk| ("risk", format!("{risk:8.2e}"))),
                Some(("score", score)),
            ];
            cells.into_iter().flatten().collect()
        };
        let table = Table::of_cells(all.into_iter().map(row)).to_string();
        let mut lines: Vec<_> = table.lines().map(|text| Line::from(text.to_owned())).collect();
        lines[place + 1].style = self.style(CHOSEN).bold();
        lines
    }
}

impl Widget for View<'_> {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        if area.is_empty() {
            return;
        }
        if area.width < WELL + 1 + LEAST_PANEL {
            let [well, status] =
                Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
            self.well(well.height.into()).render(well, buffer);
            return format!("{}; q quits", self.standing()).render(status, buffer);
        }
        let [well, panel] = Layout::horizontal([Constraint::Length(WELL), Constraint::Fill(1)])
            .spacing(1)
            .areas(area);
        self.well(well.height.into()).render(well, buffer);
        let [body, footer] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(self.footer.len() as u16)])
                .areas(panel);
        let mut lines = self.header();
        lines.extend(
            self.candidates(usize::from(body.height).saturating_sub(lines.len() + 2).min(12)),
        );
        Text::from(lines).render(body, buffer);
        Text::from_iter(self.footer).render(footer, buffer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        agent::Player,
        frontend::Session,
        game::{Overflow, Rules},
    };

    fn scene(agent: &str, moves: usize) -> Scene {
        let rules = Rules::new(10, Overflow::FitFirst).unwrap();
        let mut session = Session::new(Player::load(agent).unwrap(), None, rules, 0, 0);
        (0..moves).for_each(|_| session.play(session.decide().unwrap()).unwrap());
        session.scene().unwrap()
    }

    fn drawn(scene: &Scene, width: u16, height: u16) -> String {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        View { scene, footer: vec!["keys".into()], colour: false }.render(buffer.area, &mut buffer);
        assert!(
            buffer.content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset))
        );
        buffer.content.iter().map(|cell| cell.symbol()).collect()
    }

    #[test]
    fn it_shows_the_board_the_choice_and_the_reasons() {
        let scene = scene("champion-10", 30);
        let text = drawn(&scene, 80, 24);
        assert_eq!(text.matches("[]").count(), 4);
        assert!(
            ["champion-10", "30 moves", "prob.", "risk", "> ", "keys"]
                .iter()
                .all(|part| text.contains(part)),
            "{text}"
        );
    }

    #[test]
    fn any_window_that_can_hold_a_piece_shows_it() {
        let scene = scene("random", 8);
        for width in [0, 1, 9, 24, 40, 41, 60] {
            for height in 0..14 {
                let shown = drawn(&scene, width, height).matches("[]").count();
                assert!(shown == 4 || width < WELL || height < 6, "{width}×{height}");
            }
        }
    }
}

//! The Tetris Bot Protocol: one JSON message on each line, in both directions.

use std::{
    collections::VecDeque,
    io::{self, BufRead, Read, Write},
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::field::{Field, Location, ROWS};
use crate::{
    Progress, Result,
    agent::{Agent, Player, Source},
    error::failure,
    game::{
        Board, Dealer, Generator, Hold, Piece, Placement, Position, Purpose, Rules, WIDTH, deal,
    },
    heuristic::Heuristic,
};

/// The longest line that is read. A `start` message is about 3,000 bytes.
const MAX_LINE: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Message {
    Rules {},
    Start {
        #[serde(default)]
        hold: Option<Piece>,
        queue: VecDeque<Piece>,
        board: Vec<[Value; WIDTH]>,
        #[serde(default)]
        randomizer: Value,
    },
    Suggest {},
    Play {
        r#move: Move,
    },
    NewPiece {
        piece: Piece,
    },
    Stop {},
    Quit {},
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
struct Move {
    location: Location,
}

/// The front end's game, as the bot follows it.
#[derive(Default)]
struct Game {
    field: Field,
    hold: Option<Piece>,
    queue: VecDeque<Piece>,
    /// What is left in the bag after the queue, if the pieces come from one.
    bag: Option<Vec<Piece>>,
}

/// The bag that a `start` message's `randomizer` describes. Front ends give its contents two names.
fn bag_in(randomizer: &Value) -> Option<Vec<Piece>> {
    let contents = randomizer.get("bag").or(randomizer.get("bag_state"))?;
    Vec::deserialize(contents).ok().filter(|_| randomizer["type"] == "seven_bag")
}

/// Takes `piece` from `bag`. If it is not there, a new bag has begun.
fn draw(bag: &mut Vec<Piece>, piece: Piece) {
    if !bag.contains(&piece) {
        *bag = Piece::ALL.into();
    }
    bag.retain(|&other| other != piece);
}

impl Game {
    /// Follows a move. One of another piece than the current one implies a hold.
    fn play(&mut self, location: Location) -> Result<(), String> {
        let (mut queue, mut hold) = (self.queue.clone(), self.hold);
        let mut placed = queue.pop_front();
        if placed != Some(location.piece) {
            placed = std::mem::replace(&mut hold, placed).or_else(|| queue.pop_front());
        }
        if placed != Some(location.piece) {
            return Err(format!(
                "{} is neither the current piece nor the one that a hold gives",
                location.piece
            ));
        }
        if !self.field.lock(location) {
            return Err(format!(
                "{} does not fit at {}, {}",
                location.piece, location.x, location.y
            ));
        }
        (self.queue, self.hold) = (queue, hold);
        Ok(())
    }
}

pub(crate) struct Bot {
    player: Player,
    rules: Rules,
    /// Ranks the placements that the player leaves unscored.
    reserve: Heuristic,
    generator: Generator,
    game: Game,
}

impl Bot {
    pub fn new(player: Player, rules: Rules, seed: u64) -> Result<Self> {
        let reserve = Source::heuristic(crate::agent::usual::heuristic(rules), "bot")?;
        Ok(Self {
            player,
            rules,
            reserve,
            generator: Purpose::Report.stream(seed, 0),
            game: Game::default(),
        })
    }

    /// Answers messages until `quit`, or until either stream closes. What it ignores goes to `log`.
    pub fn serve(
        &mut self,
        mut input: impl BufRead,
        mut output: impl Write,
        log: &dyn Progress,
    ) -> Result<()> {
        let mut send = |message: Value| writeln!(output, "{message}").and_then(|()| output.flush());
        let name = format!("minolab {}", self.player.name());
        let mut converse = || -> io::Result<()> {
            send(
                json!({ "type": "info", "name": name, "version": env!("CARGO_PKG_VERSION"), "author": "minolab", "features": ["randomizer"] }),
            )?;
            let mut line = Vec::new();
            while input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0 {
                if line.len() as u64 == MAX_LINE && !line.ends_with(b"\n") {
                    input.skip_until(b'\n')?;
                }
                let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
                match serde_json::from_slice(text).map_err(|cause| cause.to_string()) {
                    Ok(Message::Quit {}) => break,
                    Err(_) if text.is_empty() => {}
                    message => match message.and_then(|message| self.answer(message)) {
                        Ok(_) if self.player.status().is_err() => break,
                        Ok(answer) => answer.map_or(Ok(()), &mut send)?,
                        Err(cause) => log.note(&format!("ignored a message: {cause}")),
                    },
                }
                line.clear();
            }
            Ok(())
        };
        match converse() {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(failure!("lost the front end: {cause}"))
            }
            _ => self.player.status(),
        }
    }

    fn answer(&mut self, message: Message) -> Result<Option<Value>, String> {
        match message {
            Message::Rules {} => return Ok(Some(json!({ "type": "ready" }))),
            Message::Suggest {} => {
                let moves: Vec<_> = self
                    .suggest()
                    .iter()
                    .map(|location| json!({ "location": location, "spin": "none" }))
                    .collect();
                return Ok(Some(json!({ "type": "suggestion", "moves": moves })));
            }
            Message::Start { board, .. } if board.len() > ROWS => {
                self.game = Game::default();
                return Err(format!(
                    "its board has {} rows, and the protocol's has {ROWS}",
                    board.len()
                ));
            }
            Message::Start { hold, queue, board, randomizer } => {
                let row = |cells: &[Value; WIDTH]| {
                    cells.iter().rev().fold(0, |row, cell| row << 1 | u16::from(!cell.is_null()))
                };
                // A bag that is not described is taken to have begun with the pieces that are known.
                let guess = || {
                    let mut bag = Vec::new();
                    hold.iter().chain(&queue).for_each(|&piece| draw(&mut bag, piece));
                    (self.rules.dealer() == Dealer::Bag && randomizer.is_null()).then_some(bag)
                };
                let bag = bag_in(&randomizer).or_else(guess);
                self.game = Game {
                    field: Field { rows: board.iter().map(row).collect() },
                    hold,
                    queue,
                    bag,
                };
            }
            Message::Play { r#move } => self.game.play(r#move.location)?,
            Message::NewPiece { piece } => {
                self.game.queue.push_back(piece);
                self.game.bag.iter_mut().for_each(|bag| draw(bag, piece));
            }
            Message::Stop {} => self.game = Game::default(),
            Message::Quit {} | Message::Unknown => {}
        }
        Ok(None)
    }

    /// The rules and the position that the agent is shown, but for the board.
    fn situation(&mut self) -> Option<(Rules, Position)> {
        let Game { queue, hold, bag, .. } = &self.game;
        let (piece, later) = (*queue.front()?, queue.iter().skip(1).copied());
        let shown: Vec<_> = later.clone().take(self.rules.preview()).collect();
        let may_hold = self.rules.has_hold() && (hold.is_some() || queue.len() > 1);
        let dealer = if bag.is_some() { Dealer::Bag } else { Dealer::Uniform };
        let rules = self.rules.with_dealer(dealer, shown.len()).ok()?.with_hold(may_hold);

        // The pieces that the agent is not shown go back into their bags.
        let mut left = bag.clone().unwrap_or_default();
        for unseen in later.skip(shown.len()).rev().filter(|_| bag.is_some()) {
            if left.contains(&unseen) {
                left.clear();
            }
            left.push(unseen);
        }
        let position = Position { piece, ..deal(Board::EMPTY, &mut self.generator) };
        Some((
            rules,
            position.with_preview(&shown).with_held(hold.filter(|_| may_hold)).with_bag(&left),
        ))
    }

    /// Every move at least once: in the agent's order, then the reserve's, and then any that lose.
    fn ranked(&self, rules: Rules, position: Position) -> impl Iterator<Item = Placement> {
        let scores =
            [self.player.score(rules, &[position]), self.reserve.score(rules, &[position])];
        let ranked = scores.into_iter().flat_map(|scores| scores[0].ranked());
        ranked.map(|(placement, _)| placement).chain(rules.moves(&position).iter())
    }

    /// Every hard drop that fits the field, of the current piece and of the one that a hold gives, best first.
    fn suggest(&mut self) -> Vec<Location> {
        let Some((rules, mut position)) = self.situation() else { return Vec::new() };
        let (field, height) = (&self.game.field, rules.height() as usize);
        position.board = field.top(height);
        // A stack that is too high for the agent is shown by its top, with room for any placement.
        if field.height() > height || rules.safe_moves(&position).is_empty() {
            position.board = field.top(height - 4);
        }
        // The protocol has no move that only holds, so the move that follows such a hold stands for it.
        let mut drawn = match (rules.hold(&position), self.game.queue.get(1)) {
            (Hold::Draws(left), Some(&piece)) => {
                Some(Position { piece, queue: left.queue.without(rules, piece), ..position })
            }
            _ => None,
        };
        let mut drops = Vec::new();
        for placement in self.ranked(rules, position) {
            if let Some(piece) = rules.piece_placed(&position, placement) {
                drops.push((piece, placement));
            } else if let Some(drawn) = drawn.take() {
                drops.extend(self.ranked(rules, drawn).map(|own| (drawn.piece, own)));
            }
        }
        let mut locations = Vec::new();
        for (piece, placement) in drops {
            locations.extend(
                field.dropped(piece, placement).filter(|location| !locations.contains(location)),
            );
        }
        locations
    }
}

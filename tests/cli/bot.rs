//! `bot`, against a small front end that keeps its own board.

use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Stdio},
};

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use crate::support::{Lab, list, text};

const ORIENTATIONS: [&str; 4] = ["north", "east", "south", "west"];

/// Each orientation as the protocol describes it, top row first, with `o` for the centre.
fn pictures(piece: &str) -> [&'static str; 4] {
    match piece {
        "I" => ["#o##", "#/o/#/#", "##o#", "#/#/o/#"],
        "O" => ["##/o#", "o#/##", "#o/##", "##/#o"],
        "T" => [".#./#o#", "#./o#/#.", "#o#/.#.", ".#/#o/.#"],
        "S" => [".##/#o.", "#./o#/.#", ".o#/##.", "#./#o/.#"],
        "Z" => ["##./.o#", ".#/o#/#.", "#o./.##", ".#/#o/#."],
        "J" => ["#../#o#", "##/o./#.", "#o#/..#", ".#/.o/##"],
        _ => ["..#/#o#", "#./o./##", "#o#/#..", "##/.o/.#"],
    }
}

fn cells(location: &Value) -> Vec<(i64, i64)> {
    let turns = ORIENTATIONS.iter().position(|name| location["orientation"] == *name).unwrap();
    let rows = (0..).zip(pictures(location["type"].as_str().unwrap())[turns].split('/'));
    let marks: Vec<_> = rows
        .flat_map(|(down, row)| (0..).zip(row.chars()).map(move |(x, mark)| (x, -down, mark)))
        .collect();
    let centre = marks.iter().find(|mark| mark.2 == 'o').unwrap();
    let (x, y) =
        (location["x"].as_i64().unwrap() - centre.0, location["y"].as_i64().unwrap() - centre.1);
    marks.iter().filter(|mark| mark.2 != '.').map(|mark| (x + mark.0, y + mark.1)).collect()
}

struct FrontEnd {
    bot: Child,
    answers: Lines<BufReader<ChildStdout>>,
    rows: Vec<[bool; 10]>,
    queue: VecDeque<&'static str>,
    hold: Option<&'static str>,
    bag: Vec<&'static str>,
    generator: Xoshiro256PlusPlus,
    lines: usize,
    has_bag: bool,
    /// The rows of solid garbage at the bottom.
    solid: usize,
    /// What `start` messages say of the pieces.
    randomizer: Option<Value>,
}

impl FrontEnd {
    fn new(lab: &Lab, line: &str) -> Self {
        let mut bot = lab.command(line).stdin(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(bot.stdout.take().unwrap()).lines();
        let (rows, generator) = (vec![[false; 10]; 40], Xoshiro256PlusPlus::seed_from_u64(1));
        let mut front = Self {
            bot,
            answers,
            rows,
            queue: VecDeque::new(),
            hold: None,
            bag: Vec::new(),
            generator,
            lines: 0,
            solid: 0,
            has_bag: true,
            randomizer: None,
        };
        assert_eq!(front.receive()["type"], "info");
        front.send(json!({ "type": "rules", "randomizer": "seven_bag" }));
        assert_eq!(front.receive(), json!({ "type": "ready" }));
        front.refill();
        front.restart();
        front
    }

    fn send(&mut self, message: Value) {
        self.bot.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn receive(&mut self) -> Value {
        serde_json::from_str(&self.answers.next().unwrap().unwrap()).unwrap()
    }

    fn restart(&mut self) {
        let board: Vec<_> =
            self.rows.iter().map(|row| row.map(|filled| filled.then_some("G"))).collect();
        self.send(json!({ "type": "stop" }));
        let mut start = json!({ "type": "start", "hold": self.hold, "queue": self.queue, "combo": 0, "back_to_back": false, "board": board });
        if let Some(randomizer) = &self.randomizer {
            start["randomizer"] = randomizer.clone();
        }
        self.send(start);
    }

    fn refill(&mut self) {
        while self.queue.len() < 6 {
            if self.bag.is_empty() || !self.has_bag {
                self.bag = vec!["I", "O", "T", "S", "Z", "J", "L"];
                self.bag.shuffle(&mut self.generator);
            }
            self.queue.extend(self.bag.pop());
            self.send(json!({ "type": "new_piece", "piece": self.queue.back() }));
        }
    }

    fn is_free(&self, (x, y): (i64, i64)) -> bool {
        (0..10).contains(&x) && (0..40).contains(&y) && !self.rows[y as usize][x as usize]
    }

    fn is_hard_drop(&self, location: &Value) -> bool {
        let cells = cells(location);
        cells.iter().all(|&(x, y)| y < 40 && (y..40).all(|y| self.is_free((x, y))))
            && cells.iter().any(|&(x, y)| !self.is_free((x, y - 1)))
    }

    /// The bot's moves, each of which must be a different hard drop of the current piece, or of the one that a hold gives.
    fn suggest(&mut self) -> Vec<Value> {
        self.send(json!({ "type": "suggest" }));
        let moves = list(&self.receive()["moves"]).clone();
        for (i, suggested) in moves.iter().enumerate() {
            let location = &suggested["location"];
            assert!(
                [self.queue[0], self.hold.unwrap_or(self.queue[1])]
                    .iter()
                    .any(|piece| location["type"] == *piece)
                    && self.is_hard_drop(location),
                "{suggested}"
            );
            assert!(suggested["spin"] == "none" && !moves[..i].contains(suggested));
        }
        moves
    }

    fn play(&mut self, played: &Value) {
        let current = self.queue.pop_front();
        if played["location"]["type"] != current.unwrap() {
            std::mem::replace(&mut self.hold, current).or_else(|| self.queue.pop_front());
        }
        cells(&played["location"])
            .into_iter()
            .for_each(|(x, y)| self.rows[y as usize][x as usize] = true);
        self.rows.retain(|row| row.contains(&false));
        self.rows.splice(0..0, vec![[true; 10]; self.solid]);
        self.lines += 40 - self.rows.len();
        self.rows.resize(40, [false; 10]);
        self.send(json!({ "type": "play", "move": played }));
        self.refill();
    }

    /// The lowest place where `piece` fits, under an overhang or not.
    fn tuck(&self, piece: &str, orientation: &str) -> Value {
        let at = |place: i64| json!({ "type": piece, "orientation": orientation, "x": place % 10, "y": place / 10 });
        let location = (0..400)
            .map(at)
            .find(|location| cells(location).into_iter().all(|cell| self.is_free(cell)));
        json!({ "location": location.unwrap(), "spin": "full" })
    }

    fn add_garbage(&mut self, count: usize) {
        let gap = self.generator.random_range(0..10);
        self.rows.splice(0..0, vec![std::array::from_fn(|x| x != gap); count]);
        self.rows.truncate(40);
        self.restart();
    }

    fn height(&self) -> usize {
        self.rows.iter().rposition(|row| row.contains(&true)).map_or(0, |top| top + 1)
    }

    /// Returns the bot's log.
    fn quit(mut self) -> String {
        self.send(json!({ "type": "quit" }));
        assert!(self.answers.next().is_none());
        let output = self.bot.wait_with_output().unwrap();
        assert!(output.status.success());
        text(&output.stderr)
    }
}

#[test]
fn it_survives_10000_pieces_with_holds_spins_and_garbage() {
    let lab = Lab::new();
    let mut front = FrontEnd::new(&lab, "bot");
    for piece in 1..=10_000 {
        let mut played = front.suggest()[0].clone();
        if piece % 37 == 0 {
            played = front.tuck(front.hold.unwrap_or(front.queue[1]), ORIENTATIONS[piece % 4]);
        }
        front.play(&played);
        if piece % 500 == 0 {
            front.add_garbage(3);
        }
        assert!(front.height() <= 20, "topped out at piece {piece}");
    }
    assert!(front.lines > 4000);
    assert_eq!(front.quit(), "");
}

#[test]
fn it_holds_and_keeps_a_well_for_points_unless_told_not_to() {
    let lab = Lab::new();
    for (flags, holds) in [
        ("--objective points", true),
        ("--agent scorer-hold --preview 0", true),
        ("--agent scorer-bag --hold=false", false),
    ] {
        let (mut front, mut tetrises) = (FrontEnd::new(&lab, &format!("bot {flags}")), 0);
        for _ in 0..200 {
            let (best, before) = (front.suggest()[0].clone(), front.lines);
            front.play(&best);
            tetrises += usize::from(front.lines == before + 4);
        }
        assert!(tetrises >= 16 && front.hold.is_some() == holds, "{flags}: {tetrises}");
        assert_eq!(front.quit(), "");
    }
}

#[test]
fn it_follows_a_spin_into_a_covered_slot() {
    let lab = Lab::new();
    let mut front = FrontEnd::new(&lab, "bot");
    for (row, text) in front.rows.iter_mut().zip(["####.#####", "###...####", "####......"]) {
        *row = std::array::from_fn(|x| text.as_bytes()[x] == b'#');
    }
    front.hold = Some("T");
    front.queue[0] = "O";
    front.restart();
    let spin = front.tuck("T", "south");
    assert!(!front.is_hard_drop(&spin["location"]));
    front.play(&spin);
    assert_eq!((front.lines, front.hold), (2, Some("O")));
    assert!(front.suggest().len() >= 9);
    assert_eq!(front.quit(), "");
}

#[test]
fn it_plays_on_above_its_models_height() {
    let lab = Lab::new();
    for agent in ["champion-10 --preview 2", "policy"] {
        let mut front = FrontEnd::new(&lab, &format!("bot --agent {agent}"));
        front.add_garbage(26);
        for _ in 0..100 {
            let best = front.suggest()[0].clone();
            front.play(&best);
        }
        assert!(front.lines > 30, "{agent}");
        front.add_garbage(40);
        assert!(front.suggest().len() <= 1);
        assert_eq!(front.quit(), "");
    }
}

#[test]
fn it_ignores_what_it_cannot_use() {
    let lab = Lab::new();
    let mut front = FrontEnd::new(&lab, "bot");
    let before = front.suggest();
    let far = json!({ "type": front.queue[0], "orientation": "north", "x": 32767, "y": -32768 });
    front.send(json!({ "type": "telemetry", "anything": [1] }));
    for unusable in [
        json!(7),
        json!("x".repeat(2 << 20)),
        json!({ "type": "new_piece", "piece": "Q" }),
        json!({ "type": "play", "move": { "location": far } }),
    ] {
        front.send(unusable);
    }
    front.bot.stdin.as_ref().unwrap().write_all(b"\xff{not json\r\n\r\n").unwrap();
    assert_eq!(front.suggest(), before);
    front.send(json!({ "type": "stop" }));
    assert!(front.suggest().is_empty());
    assert_eq!(front.quit().matches("ignored a message").count(), 5);
    assert!(lab.piped("bot", "").status.success());
}

#[test]
fn solid_garbage_lowers_its_ceiling() {
    let lab = Lab::new();
    // Pieces that come from no bag make a player for points stack high.
    for (flags, has_bag, solid, ceiling) in [
        ("--objective points", false, 8, 20),
        ("--objective points --preview 2 --height 16", true, 8, 16),
        ("--agent scorer-bag --hold=false --preview 2", true, 10, 20),
        ("--agent champion-10 --preview 1", true, 14, 20),
    ] {
        let mut front = FrontEnd::new(&lab, &format!("bot {flags}"));
        (front.solid, front.has_bag) = (solid, has_bag);
        front.rows[..solid].fill([true; 10]);
        front.restart();
        for _ in 0..400 {
            let best = front.suggest()[0].clone();
            assert!(cells(&best["location"]).iter().all(|&(_, y)| y < ceiling), "{flags}: {best}");
            front.play(&best);
        }
        assert_eq!(front.quit(), "");
    }
}

/// The first 20 moves of `bot` with `flags`, when the `rules` message names `kind` and `start` gives `randomizer`.
fn opening(flags: &str, kind: &str, randomizer: Option<Value>) -> Vec<Value> {
    let lab = Lab::new();
    let mut front = FrontEnd::new(&lab, &format!("bot {flags}"));
    front.send(json!({ "type": "rules", "randomizer": kind }));
    assert_eq!(front.receive()["type"], "ready");
    front.randomizer = randomizer;
    front.restart();
    let play = |_| {
        let best = front.suggest()[0].clone();
        front.play(&best);
        best
    };
    let moves = (0..20).map(play).collect();
    assert!(!front.quit().contains("ignored"));
    moves
}

#[test]
fn an_unknown_randomizer_is_as_good_as_none() {
    let moves = |kind, randomizer| opening("--agent scorer-hold --preview 0", kind, randomizer);
    let (bag, uniform) = (moves("unknown", None), moves("uniform", None));
    assert_ne!(bag, uniform);
    for kind in ["unknown", "of_the_future", "seven_bag"] {
        assert_eq!(moves(kind, Some(json!({ "type": kind }))), bag, "{kind}");
    }
    assert_eq!(moves("unknown", Some(json!({ "type": "uniform" }))), uniform);
}

#[test]
fn a_network_is_shown_no_more_of_the_queue_than_it_was_trained_with() {
    let lab = Lab::new();
    lab.ok("generate --dealer bag --hold --preview 1 --teacher tuned --samples 4k --out data");
    lab.ok("train --data data --arch mlp:16 --epochs 2 --batch-size 64 --out net");
    let moves = |shown| {
        let flags = format!("--agent {} --preview {shown}", lab.path("net").display());
        opening(&flags, "seven_bag", None)
    };
    assert_eq!(moves(5), moves(1));
    assert_ne!(moves(0), moves(1));
}

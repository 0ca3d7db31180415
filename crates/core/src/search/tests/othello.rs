//! Alpha-beta and tree search on Othello.

use rand::{SeedableRng, seq::IndexedRandom};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::search::{Branch, Duel, Opened, Tree, Turn, alpha_beta, mcts};

/// A bit for each square, by rows.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Othello {
    mover: u64,
    waiter: u64,
    black_moves: bool,
}

const OPENING: Othello =
    Othello { mover: 1 << 28 | 1 << 35, waiter: 1 << 27 | 1 << 36, black_moves: true };

impl Othello {
    fn flips(self, square: i32) -> u64 {
        let towards = |(dx, dy): (i32, i32)| {
            let (mut x, mut y, mut run) = (square % 8 + dx, square / 8 + dy, 0);
            while (0..8).contains(&x) && (0..8).contains(&y) {
                let bit = 1 << (8 * y + x);
                if self.waiter & bit == 0 {
                    return if self.mover & bit == 0 { 0 } else { run };
                }
                (x, y, run) = (x + dx, y + dy, run | bit);
            }
            0
        };
        [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]
            .map(towards)
            .iter()
            .sum()
    }

    fn passed(self) -> Self {
        Self { mover: self.waiter, waiter: self.mover, black_moves: !self.black_moves }
    }

    fn placements(self) -> Vec<Self> {
        let place = |square: i32| {
            let flips = Some(self.flips(square)).filter(|&flips| flips != 0)?;
            Some(
                Self {
                    mover: self.mover | flips | 1 << square,
                    waiter: self.waiter ^ flips,
                    ..self
                }
                .passed(),
            )
        };
        (0..64)
            .filter(|square| (self.mover | self.waiter) >> square & 1 == 0)
            .filter_map(place)
            .collect()
    }

    /// A side with no placement passes, unless the other has none either.
    fn moves(self) -> Vec<Self> {
        let placements = self.placements();
        if placements.is_empty() && !self.passed().placements().is_empty() {
            vec![self.passed()]
        } else {
            placements
        }
    }

    fn black_lead(self) -> f32 {
        let lead = self.mover.count_ones() as f32 - self.waiter.count_ones() as f32;
        if self.black_moves { lead } else { -lead }
    }

    fn after_random_moves(mut self, count: usize, generator: &mut Xoshiro256PlusPlus) -> Self {
        for _ in 0..count {
            let Some(&next) = self.moves().choose(generator) else { break };
            self = next;
        }
        self
    }
}

#[test]
fn the_move_counts_from_the_opening_are_the_known_ones() {
    let mut level = vec![OPENING];
    for count in [4, 12, 56, 244, 1396, 8200] {
        level = level.iter().flat_map(|state| state.moves()).collect();
        assert_eq!(level.len(), count);
    }
}

/// Counts the states that are expanded, up to a limit.
struct Counted {
    nodes: u64,
    limit: u64,
}

impl Duel for Counted {
    type State = Othello;

    fn maximises(&self, state: &Othello) -> bool {
        state.black_moves
    }

    fn children(&mut self, state: &Othello) -> Vec<Othello> {
        self.nodes += 1;
        state.moves()
    }

    fn value(&self, state: &Othello) -> f32 {
        state.black_lead()
    }

    fn is_spent(&self) -> bool {
        self.nodes >= self.limit
    }
}

fn unlimited() -> Counted {
    Counted { nodes: 0, limit: u64::MAX }
}

fn minimax(game: &mut Counted, state: &Othello, depth: u32) -> f32 {
    let children = if depth == 0 { Vec::new() } else { game.children(state) };
    let values = children.iter().map(|child| minimax(game, child, depth - 1));
    values.reduce(if state.black_moves { f32::max } else { f32::min }).unwrap_or(state.black_lead())
}

#[test]
fn alpha_beta_equals_minimax_with_fewer_nodes() {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(1);
    let (mut pruned, mut plain) = (unlimited(), unlimited());
    for played in [0, 7, 20, 33, 48, 55, 57] {
        let state = OPENING.after_random_moves(played, &mut generator);
        for depth in 1..=5 {
            let verdict = alpha_beta(&mut pruned, &state, 1..=depth).unwrap();
            assert_eq!(verdict.value, minimax(&mut plain, &state, depth));
            assert_eq!(verdict.value, minimax(&mut unlimited(), &verdict.choice, depth - 1));
        }
    }
    assert!(pruned.nodes < plain.nodes / 3, "{} against {}", pruned.nodes, plain.nodes);
}

#[test]
fn deepening_stops_at_its_budget_or_at_the_end_of_the_game() {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(2);
    let (middle, late) = (
        OPENING.after_random_moves(20, &mut generator),
        OPENING.after_random_moves(54, &mut generator),
    );
    for limit in [1, 5, 40, 300] {
        let mut game = Counted { nodes: 0, limit };
        let verdict = alpha_beta(&mut game, &middle, 1..).unwrap();
        assert_eq!(game.nodes, limit);
        assert_eq!(verdict.value, minimax(&mut unlimited(), &verdict.choice, verdict.depth - 1));
    }
    assert_eq!(
        alpha_beta(&mut unlimited(), &late, 1..).unwrap().value,
        minimax(&mut unlimited(), &late, 60)
    );
}

/// Values a state by one random game from it.
struct Playouts(Xoshiro256PlusPlus);

impl Tree for Playouts {
    type State = Othello;

    fn open(&mut self, state: &Othello) -> Opened<Othello> {
        let moves = state.moves();
        let prior = 1.0 / moves.len() as f32;
        Opened {
            turn: if state.black_moves { Turn::Maximiser } else { Turn::Minimiser },
            value: state.after_random_moves(200, &mut self.0).black_lead().clamp(-1.0, 1.0),
            branches: moves.into_iter().map(|state| Branch { state, prior, guess: None }).collect(),
        }
    }

    fn is_spent(&self, descents: u64) -> bool {
        descents >= 80
    }
}

#[test]
fn tree_search_beats_random_play_with_either_colour() {
    let mut game = Playouts(Xoshiro256PlusPlus::seed_from_u64(3));
    let mut wins = 0;
    for black in [true, false].repeat(8) {
        let mut state = OPENING;
        while !state.moves().is_empty() {
            state = match state.black_moves == black {
                true => mcts(&mut game, state, 1.0)[0].0,
                false => state.after_random_moves(1, &mut game.0),
            };
        }
        wins += u32::from(state.black_lead() * if black { 1.0 } else { -1.0 } > 0.0);
    }
    // A random player would win this many once in 500 matches.
    assert!(wins >= 14, "{wins} of 16");
}

/// A choice between a sure 0.5 and a gamble that pays 1 with these odds.
struct Gamble(f32);

impl Tree for Gamble {
    type State = &'static str;

    fn open(&mut self, &state: &&'static str) -> Opened<&'static str> {
        let (turn, value, branches) = match state {
            "choose" => (Turn::Maximiser, 0.0, vec![("sure", 0.5), ("gamble", 0.5)]),
            "gamble" => (Turn::Chance, 0.5, vec![("win", self.0), ("lose", 1.0 - self.0)]),
            "sure" => (Turn::Maximiser, 0.5, Vec::new()),
            _ => (Turn::Maximiser, f32::from(state == "win"), Vec::new()),
        };
        Opened {
            turn,
            value,
            branches: branches
                .into_iter()
                .map(|(state, prior)| Branch { state, prior, guess: None })
                .collect(),
        }
    }

    fn is_spent(&self, descents: u64) -> bool {
        descents >= 200
    }
}

#[test]
fn chance_is_weighed_by_its_odds() {
    assert_eq!(
        [0.45, 0.55].map(|odds| mcts(&mut Gamble(odds), "choose", 1.0)[0].0),
        ["sure", "gamble"]
    );
}

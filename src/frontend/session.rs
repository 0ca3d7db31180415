//! One agent playing game after game, a move at a time, for someone to see.

use serde::Serialize;

use crate::{
    agent::{Adversary, Explanation, Player},
    game::{Generator, Piece, Placement, Position, Purpose, Rules, WIDTH},
};

/// How the game in progress stands.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Score {
    /// Its number, from 0. It has the pieces of that game in `eval`.
    pub game: u64,
    pub moves: u64,
    pub lines: u64,
    /// The lines of the game before.
    pub last_game_lines: Option<u64>,
}

/// The piece that filled each cell, in rows from the floor.
pub(super) type Paint = Vec<[Option<Piece>; WIDTH]>;

/// All that is shown before a move.
pub(super) struct Scene {
    pub agent: String,
    pub rules: Rules,
    pub score: Score,
    pub position: Position,
    pub paint: Paint,
    pub explanation: Explanation,
}

impl Scene {
    pub fn choice(&self) -> Option<Placement> {
        self.explanation.choice.map(|index| self.explanation.placements[index].placement)
    }
}

pub(crate) struct Session {
    player: Player,
    adversary: Option<Adversary>,
    rules: Rules,
    seed: u64,
    generator: Generator,
    position: Position,
    paint: Paint,
    pub score: Score,
}

impl Session {
    pub fn new(player: Player, adversary: Option<Adversary>, rules: Rules, seed: u64) -> Self {
        let mut generator = Purpose::Report.stream(seed, 0);
        let position = rules.first_position(&mut generator);
        Self {
            player,
            adversary,
            rules,
            seed,
            generator,
            position,
            paint: Vec::new(),
            score: Score::default(),
        }
    }

    pub(super) fn rules(&self) -> Rules {
        self.rules
    }

    pub(super) fn scene(&self) -> Scene {
        Scene {
            agent: self.player.name().into(),
            rules: self.rules,
            score: self.score,
            position: self.position,
            paint: self.paint.clone(),
            explanation: self.player.explain(self.rules, self.position),
        }
    }

    /// The agent's move, without its reasons.
    pub(super) fn decide(&self) -> Option<Placement> {
        self.player.decide(self.rules, &[self.position])[0].placement
    }

    /// Plays `placement`. If that loses, the next game begins.
    pub(super) fn play(&mut self, placement: Option<Placement>) {
        let Position { board, piece, .. } = self.position;
        let landing = placement.and_then(|placement| self.rules.land(&board, piece, placement));
        let Some((placement, landing)) = placement.zip(landing) else {
            self.score = Score {
                game: self.score.game + 1,
                last_game_lines: Some(self.score.lines),
                ..Score::default()
            };
            self.generator = Purpose::Report.stream(self.seed, self.score.game);
            self.position = self.rules.first_position(&mut self.generator);
            return self.paint.clear();
        };
        self.paint.resize(self.rules.height() as usize + 4, [None; WIDTH]);
        for (column, cells) in piece.dropped(&board, placement).into_iter().enumerate() {
            for row in (landing.row..landing.row + landing.piece_height)
                .filter(|row| cells >> row & 1 == 1)
            {
                self.paint[row as usize][column] = Some(piece);
            }
        }
        self.paint.retain(|row| row.contains(&None));
        self.score.moves += 1;
        self.score.lines += u64::from(landing.lines);
        self.position =
            self.rules.next_position(&self.position, landing.board, &mut self.generator);
        if let Some(adversary) = &self.adversary {
            adversary.deal(
                self.rules,
                std::slice::from_mut(&mut self.position),
                self.score.moves..,
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        evaluate::Games,
        game::{Dealer, Overflow},
    };

    #[test]
    fn it_plays_the_games_of_eval_and_paints_every_cell() {
        for (dealer, preview) in [(Dealer::Uniform, 0), (Dealer::Bag, 1), (Dealer::Worst, 0)] {
            let rules =
                Rules::new(5, Overflow::ClearFirst).unwrap().with_dealer(dealer, preview).unwrap();
            let (load, adversary) =
                (|| Player::load("thesis").unwrap(), || Adversary::for_rules(rules, None).unwrap());
            let mut session = Session::new(load(), adversary(), rules, 3);
            while session.score.game < 2 {
                session.play(session.decide());
                let painted = |c: usize| {
                    session
                        .paint
                        .iter()
                        .rev()
                        .fold(0, |cells, row| cells << 1 | u32::from(row[c].is_some()))
                };
                assert_eq!(&std::array::from_fn(painted), session.position.board.columns());
            }
            let (player, adversary) = (load(), adversary());
            let games = Games {
                adversary: adversary.as_ref(),
                ..Games::new(&*player, rules, Purpose::Report, 3)
            };
            assert_eq!(session.score.last_game_lines, Some(games.play_here(1..2).lines as u64));
        }
    }
}

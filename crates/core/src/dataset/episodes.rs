//! Games in which the teacher's choices are recorded, whoever plays them.

use rand::RngExt;
use rayon::prelude::*;

use super::{
    GenerateSettings,
    labels::temperature_of,
    table::{Row, Table},
};
use crate::{
    Result,
    agent::{Agent, Scores, takes_one_batch},
    env::{Env, Turn},
    game::{Afterstate, Board, Generator, Position, Purpose, Queue, Rules, WIDTH},
    store::cancel,
};

/// Episodes that a thread begins together. The rows do not depend on it: an episode begins only if
/// its table has room for all of it, whatever those before it bring.
const WAVE: usize = 64;

pub(super) struct Episodes<'a> {
    pub teacher: &'a dyn Agent,
    /// The agent whose moves are played, if not the teacher.
    pub player: Option<&'a dyn Agent>,
    pub rules: Rules,
    pub seed: u64,
    pub settings: &'a GenerateSettings,
    pub keep_scores: bool,
}

struct Episode {
    game: i64,
    /// The most rows that it may have.
    length: usize,
    generator: Generator,
    table: Table,
}

impl Episodes<'_> {
    /// Whether an agent wants thousands of games at once, as a network on a GPU does.
    pub fn takes_one_batch(&self) -> bool {
        takes_one_batch(self.teacher) || self.player.is_some_and(takes_one_batch)
    }

    /// A table for each `(first_game, count)`, with exactly `count` rows from that game onwards.
    /// Their games are played side by side. `report` is told of rows as they come.
    pub fn record(&self, wanted: &[(i64, usize)], report: &dyn Fn(usize)) -> Result<Vec<Table>> {
        let empty = |&(_, count): &(i64, usize)| Table {
            rows: Vec::with_capacity(count),
            games: Vec::with_capacity(count),
            ..Table::default()
        };
        let mut tables: Vec<_> = wanted.iter().map(empty).collect();
        let (mut wanted, most) =
            (wanted.to_vec(), if self.takes_one_batch() { usize::MAX } else { WAVE });
        loop {
            let (mut games, mut owners) = (Vec::new(), Vec::new());
            for (owner, (next_game, count)) in wanted.iter_mut().enumerate() {
                let missing = *count - tables[owner].rows.len();
                let length = missing.clamp(1, self.settings.episode_length as usize);
                for _ in 0..most.min(missing / length) {
                    games.push((*next_game, length));
                    owners.push(owner);
                    *next_game += 1;
                }
            }
            if games.is_empty() {
                return Ok(tables);
            }
            for (owner, episode) in owners.into_iter().zip(self.wave(&games, report)?) {
                let table = &mut tables[owner];
                table.games.resize(table.games.len() + episode.table.rows.len(), episode.game);
                table.append(&episode.table);
            }
        }
    }

    /// One agent's answers. If the batch is large for the other's sake, threads share it.
    fn ask<T: Send>(
        &self,
        agent: &dyn Agent,
        positions: &[Position],
        question: impl Fn(&dyn Agent, &[Position]) -> Vec<T> + Sync,
    ) -> Vec<T> {
        if takes_one_batch(agent) || !self.takes_one_batch() {
            return question(agent, positions);
        }
        let batches = positions.par_chunks(agent.games_at_once().max(1));
        batches.flat_map_iter(|batch| question(agent, batch)).collect()
    }

    /// Plays each `(game, length)` side by side, for at most `length` moves.
    fn wave(&self, games: &[(i64, usize)], report: &dyn Fn(usize)) -> Result<Vec<Episode>> {
        // Each lane keeps its episode's place in `episodes`.
        let (mut episodes, mut env) = (Vec::new(), Env::empty(self.rules));
        for &(game, length) in games {
            let mut generator = Purpose::Episode.stream(self.seed, game as u64);
            let rough = generator.random_bool(self.settings.rough_starts);
            let board = if rough { rough_board(self.rules, &mut generator) } else { Board::EMPTY };
            let first = Afterstate { board, queue: Queue::start(self.rules, &mut generator) };
            env.push(self.rules.next_position(first, &mut generator), episodes.len());
            let table = Table { rows: Vec::with_capacity(length.min(1024)), ..Table::default() };
            episodes.push(Episode { game, length, generator, table });
        }
        while !env.games().is_empty() {
            let (rules, positions) = (self.rules, env.positions());
            let decide = |agent| self.ask(agent, positions, |agent, own| agent.decide(rules, own));
            let mut scores = Vec::new();
            let choices: Vec<_> = if self.keep_scores {
                scores = self.ask(self.teacher, positions, |agent, own| agent.score(rules, own));
                scores.iter().map(Scores::best).collect()
            } else {
                decide(self.teacher).iter().map(|decision| decision.placement).collect()
            };
            let played = self.player.map(decide);
            self.player.map_or(Ok(()), Agent::status)?;
            self.teacher.status().and(cancel::check())?;
            env.advance(
                #[inline(always)]
                |lane| choices[lane],
                #[inline(always)]
                |Turn { lane, position, outcome }, &mut place| {
                    let (action, (_, left)) = choices[lane].zip(outcome)?;
                    let Episode { generator, table, length, .. } = &mut episodes[place];
                    table.rows.push(Row { board: position.board, piece: position.piece, action });
                    table.queues.extend(rules.has_queue().then_some(position.queue));
                    scores.get(lane).inspect(|scores| table.scores.push(rules, scores));
                    let explore = generator.random_bool(self.settings.explore);
                    let detour = explore.then(|| random_move(rules, position, generator));
                    let left = match (detour.flatten(), &played) {
                        (Some(left), _) => left,
                        (None, None) => left,
                        // A losing move ends the game, and its row shows how not to lose.
                        (None, Some(played)) => rules.play(position, played[lane].placement?)?.1,
                    };
                    (table.rows.len() < *length).then(|| rules.next_position(left, generator))
                },
            );
            report(choices.iter().flatten().count());
        }
        Ok(episodes)
    }

    /// The temperature of the teacher's soft labels.
    pub fn temperature(&self) -> Result<f32> {
        let settings = GenerateSettings { episode_length: 40, ..GenerateSettings::default() };
        let own_play = Episodes { settings: &settings, keep_scores: true, player: None, ..*self };
        let sample = own_play.record(&[(i64::MAX / 2, 400)], &|_| {})?.remove(0);
        Ok(temperature_of(&sample.scores.iter().collect::<Vec<_>>()))
    }
}

/// What a random move that does not lose leaves.
fn random_move(rules: Rules, position: &Position, generator: &mut Generator) -> Option<Afterstate> {
    let safe = rules.safe_moves(position);
    let placement = safe.iter().nth(generator.random_range(0..safe.len().max(1)))?;
    Some(rules.play(position, placement)?.1)
}

/// An uneven stack of up to about 70% of the height, with either scattered holes or one deep well.
fn rough_board(rules: Rules, generator: &mut Generator) -> Board {
    let level = generator.random_range(1..=rules.height() * 7 / 10);
    let holed = generator.random_bool(0.7);
    let mut columns =
        [0; WIDTH].map(|_| (1u32 << (level + 1).saturating_sub(generator.random_range(0..=3))) - 1);
    let mut gap = generator.random_range(0..WIDTH);
    for row in 0..=level {
        if holed && generator.random_bool(0.6) {
            gap = generator.random_range(0..WIDTH);
        }
        columns[gap] &= !(1 << row);
    }
    Board::from_columns(columns).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use proptest::prelude::*;

    use super::*;
    use crate::{
        game::{Overflow, samples},
        heuristic::{Heuristic, published},
    };

    /// A heuristic that asks for every game at once, and notes the most that it got.
    struct Wide(Heuristic, AtomicUsize);

    impl Agent for Wide {
        fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
            self.1.fetch_max(positions.len(), Ordering::Relaxed);
            self.0.score(rules, positions)
        }

        fn games_at_once(&self) -> usize {
            usize::MAX
        }
    }

    proptest! {
        #![proptest_config(samples::config(10))]
        #[test]
        fn files_played_together_are_those_played_alone(length in 1u64..60, counts in [1usize..9000, 1usize..9000], keep_scores: bool, teaches: bool, seed: u64) {
            let [teacher, player] = ["dt10", "thesis"].map(|name| published(name).unwrap());
            let settings = GenerateSettings { episode_length: length, ..Default::default() };
            let rules = Rules::new(5, Overflow::FitFirst).unwrap();
            let alone = Episodes { teacher: &teacher, player: Some(&player), rules, seed, settings: &settings, keep_scores };
            let wide = Wide(if teaches { &teacher } else { &player }.clone(), AtomicUsize::new(0));
            let together = if teaches { Episodes { teacher: &wide, ..alone } } else { Episodes { player: Some(&wide), ..alone } };
            let wanted = [(0, counts[0]), (1_000_000, counts[1])];
            for (wanted, found) in wanted.into_iter().zip(together.record(&wanted, &|_| {}).unwrap()) {
                let expected = alone.record(&[wanted], &|_| {}).unwrap().remove(0);
                prop_assert!(found.rows.len() == wanted.1 && found.rows == expected.rows);
                prop_assert!(found.games == expected.games && found.scores == expected.scores);
            }
            let games = counts.map(|count| (count / length as usize).max(1));
            prop_assert_eq!(wide.1.into_inner(), games[0] + games[1]);
        }
    }
}

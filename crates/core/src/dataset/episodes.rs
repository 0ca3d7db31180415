//! Games in which the teacher's choices are recorded, whoever plays them.

use rand::RngExt;

use super::{GenerateSettings, Row, Table};
use crate::{
    Result,
    agent::{Agent, Scores},
    env::{Env, Turn},
    game::{Board, Generator, Position, Purpose, Rules, WIDTH, deal},
    store::cancel,
};

/// Episodes begun together. The rows of a file depend on it, so it is not a machine's to choose.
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
    generator: Generator,
    rows: Vec<Row>,
    scores: Vec<Scores>,
}

impl Episodes<'_> {
    /// Exactly `count` rows, from games `first_game` onwards. `report` is told of rows as they come.
    pub fn record(&self, first_game: i64, count: usize, report: &dyn Fn(usize)) -> Result<Table> {
        let mut table = Table {
            rows: Vec::with_capacity(count),
            games: Vec::with_capacity(count),
            scores: Vec::new(),
        };
        let mut next_game = first_game;
        while table.rows.len() < count {
            let missing = count - table.rows.len();
            let length = missing.min(self.settings.episode_length as usize);
            for episode in self.wave(next_game, (missing / length).min(WAVE), length, report)? {
                table.games.resize(table.games.len() + episode.rows.len(), next_game);
                table.rows.extend(episode.rows);
                table.scores.extend(episode.scores);
                next_game += 1;
            }
        }
        Ok(table)
    }

    /// Plays `count` episodes side by side, each for at most `length` moves.
    fn wave(
        &self,
        first_game: i64,
        count: usize,
        length: usize,
        report: &dyn Fn(usize),
    ) -> Result<Vec<Episode>> {
        // Each lane keeps its episode's place in `episodes`.
        let (mut episodes, mut env) = (Vec::new(), Env::empty(self.rules));
        for game in (first_game as u64..).take(count) {
            let mut generator = Purpose::Episode.stream(self.seed, game);
            let rough = generator.random_bool(self.settings.rough_starts);
            let board = if rough { rough_board(self.rules, &mut generator) } else { Board::EMPTY };
            env.push(deal(board, &mut generator), episodes.len());
            episodes.push(Episode {
                generator,
                rows: Vec::with_capacity(length.min(1024)),
                scores: Vec::new(),
            });
        }
        for _ in 0..length {
            let scores = if self.keep_scores {
                self.teacher.score(self.rules, env.positions())
            } else {
                Vec::new()
            };
            let choices: Vec<_> = match self.keep_scores {
                true => scores.iter().map(Scores::best).collect(),
                false => self
                    .teacher
                    .decide(self.rules, env.positions())
                    .iter()
                    .map(|decision| decision.placement)
                    .collect(),
            };
            let played = self.player.map(|player| player.decide(self.rules, env.positions()));
            self.player.map_or(Ok(()), Agent::status)?;
            self.teacher.status().and(cancel::check())?;
            env.advance(
                #[inline(always)]
                |lane| choices[lane],
                #[inline(always)]
                |Turn { lane, position, landing }, &mut place| {
                    let (action, landing) = choices[lane].zip(landing)?;
                    let Episode { generator, rows, scores: kept } = &mut episodes[place];
                    rows.push(Row { board: position.board, piece: position.piece, action });
                    kept.extend(scores.get(lane));
                    let explore = generator.random_bool(self.settings.explore);
                    let detour = explore.then(|| random_move(self.rules, position, generator));
                    let board = match (detour.flatten(), &played) {
                        (Some(board), _) => board,
                        (None, None) => landing.board,
                        // A losing move ends the game, and its row shows how not to lose.
                        (None, Some(played)) => {
                            let placement = played[lane].placement?;
                            self.rules.land(&position.board, position.piece, placement)?.board
                        }
                    };
                    Some(deal(board, generator))
                },
            );
            report(env.games().len());
            if env.games().is_empty() {
                break;
            }
        }
        Ok(episodes)
    }

    /// A temperature for soft labels: a fixed share of the teacher's median gap between its two
    /// best scores, so that labels are equally sharp whatever the scale of the scores.
    pub fn temperature(&self) -> Result<f32> {
        const SHARE_OF_GAP: f32 = 0.3;
        let settings = GenerateSettings { episode_length: 40, ..GenerateSettings::default() };
        let own_play = Episodes { settings: &settings, keep_scores: true, player: None, ..*self };
        let sample = own_play.record(i64::MAX / 2, 400, &|_| {})?;
        let gap =
            |scores: &Scores| scores.ranked().first_chunk().map(|[best, second]| best.1 - second.1);
        let mut gaps: Vec<_> = sample
            .scores
            .iter()
            .filter_map(gap)
            .filter(|gap| (1e-30..1e30).contains(gap))
            .collect();
        gaps.sort_by(f32::total_cmp);
        Ok(gaps.get(gaps.len() / 2).map_or(1.0, |median| SHARE_OF_GAP * median))
    }
}

/// The board after a random placement that does not lose.
fn random_move(rules: Rules, position: &Position, generator: &mut Generator) -> Option<Board> {
    let safe = rules.safe_placements(&position.board, position.piece);
    let placement = safe.iter().nth(generator.random_range(0..safe.len().max(1)))?;
    Some(rules.land(&position.board, position.piece, placement)?.board)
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

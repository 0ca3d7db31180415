//! An agent with a known, rare way to lose, which estimates and autopsies must find.

use minolab_core::{
    Setup, Silent,
    agent::{Agent, Player, Scores},
    autopsy::{Autopsy, AutopsyOptions, Kind},
    env::Env,
    evaluate::{EvalSettings, measure},
    game::{Board, Overflow, Position, Rules},
};
use rayon::prelude::*;

/// `dt20`, but it gives up when the middle four columns all stand `hump` above the outer four. The
/// standard bins cannot tell such a board from a common one with a well.
struct Flawed {
    sound: Player,
    hump: u32,
}

fn has_hump(board: &Board, rows: u32) -> bool {
    let heights = board.heights();
    let outer = [0, 1, 8, 9].map(|c| heights[c]).into_iter().fold(0, u32::max);
    heights[3..7].iter().all(|&height| height >= outer + rows)
}

impl Agent for Flawed {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let scored = self.sound.score(rules, positions).into_iter().zip(positions);
        let spoil = |(scores, at): (_, &Position)| match has_hump(&at.board, self.hump) {
            true => Scores::NONE,
            false => scores,
        };
        scored.map(spoil).collect()
    }
}

fn flawed(hump: u32) -> Player {
    Player::new("flawed", Flawed { sound: Player::load("dt20").unwrap(), hump })
}

/// The lines, the deaths, and those of them that the flaw caused, in about `moves` moves of play.
fn played(hump: u32, rules: Rules, moves: u64) -> [f64; 3] {
    const LANES: u64 = 32;
    let player = flawed(hump);
    let play = |batch: u64| {
        let mut env = Env::new(rules, batch * LANES..(batch + 1) * LANES).unwrap();
        let mut counts = [0.0; 3];
        for _ in 0..moves / (2 * LANES) {
            let decisions = player.decide(rules, env.positions());
            let choices: Vec<_> = decisions.iter().map(|decision| decision.placement).collect();
            counts[0] += f64::from(env.step(&choices).unwrap().iter().sum::<u32>());
            for lane in 0..choices.len() {
                if env.games()[lane].is_over() {
                    counts[1] += 1.0;
                    counts[2] += f64::from(has_hump(&env.positions()[lane].board, hump));
                    env.restart(lane);
                }
            }
        }
        counts
    };
    (0..2).into_par_iter().map(play).reduce(|| [0.0; 3], |a, b| [0, 1, 2].map(|i| a[i] + b[i]))
}

/// The autopsy, and the kind in it that is the flaw.
fn examined(hump: u32, rules: Rules, moves: u64) -> (Autopsy, Kind) {
    let folder = tempfile::tempdir().unwrap();
    let (mut options, mut setup) = (AutopsyOptions::default(), Setup::new(folder.path()));
    (options.agent, setup.rules) = (Some(flawed(hump).into()), rules.into());
    (options.moves, options.judge) = (Some(moves), Some("dt20".into()));
    let found = minolab_core::autopsy(&options, &setup, &Silent).unwrap();
    let kind = found.kinds.iter().find(|kind| kind.name == "a needless loss").unwrap().clone();
    let turn = &kind.turning_point;
    assert!(has_hump(&turn.board.parse().unwrap(), hump));
    assert!(turn.played.is_none() && turn.better.is_some());
    (found, kind)
}

#[test]
fn an_autopsy_names_the_flaw_and_gives_the_share_that_play_does() {
    let rules = Rules::new(11, Overflow::FitFirst).unwrap();
    let [_, deaths, caused] = played(5, rules, 16_000_000);
    let (found, Kind { ci95: (low, high), .. }) = examined(5, rules, 8_000_000);
    // Play has an error of its own.
    let (share, error) = (caused / deaths, caused.sqrt() / deaths);
    assert!(caused > 50.0 && high - low < 0.2, "{found}");
    assert!(low - error < share && share < high + error, "{share}: {found}");
}

#[test]
fn the_default_estimate_finds_a_flaw_on_a_rare_shape() {
    let mut settings = EvalSettings::default();
    settings.moves = Some(20_000_000);
    let result = measure(&*flawed(8), "flawed", Rules::default(), &settings, 0, &Silent).unwrap();
    // It clears about 1.3e7 lines, and 6e7 without the flaw.
    assert!(result.ci95.0 < 1.3e7 && (1.3e7..5e7).contains(&result.ci95.1.unwrap()), "{result}");
}

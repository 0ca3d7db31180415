//! `minolab agents`.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::console::Console;
use crate::{
    Result,
    agent::{Player, Source},
    env::Env,
    error::failure,
    evaluate::Method,
    game::{Rules, WIDTH},
    text::{Table, figure},
};

/// How long each agent is timed for.
const TIMING: Duration = Duration::from_millis(40);
/// Boards and the ranges of height that they stand for, in the advice.
const HEIGHTS: [(u32, &str); 3] =
    [(10, "up to 10 rows"), (20, "11 to 20 rows"), (24, "higher boards")];

/// List the built-in agents, with their rules, strength and speed, and say which to use
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  minolab agents\n  minolab agents --json")]
pub(super) struct Args {}

/// A row of the published measurements.
#[derive(Clone, Serialize, Deserialize)]
struct Strength {
    #[serde(skip_serializing)]
    agent: String,
    height: u32,
    mean_lines: f64,
    ci95_low: f64,
    ci95_high: f64,
    at_least: f64,
    method: Method,
    /// Those that `eval` was given.
    flags: String,
}

#[derive(Serialize)]
struct Entry {
    name: &'static str,
    about: &'static str,
    /// Those that its network was made for. A heuristic plays under any.
    rules: Option<Rules>,
    /// The first on each board is the one to quote.
    strength: Vec<Strength>,
    /// On one core of this machine.
    moves_per_second: f64,
}

fn about(name: &str) -> &'static str {
    match name {
        "random" => "any safe move",
        "tuned" => "our heuristic; the default teacher",
        "policy" => "a small imitation of tuned",
        "policy-deep" | "policy-20" => "one forward pass a move",
        "champion-20" => "a risk network with a known flaw",
        _ if name.starts_with("champion") => "a risk network",
        _ => "a published heuristic",
    }
}

fn speed(player: &Player) -> Result<f64> {
    let rules = player.made_for().unwrap_or_default();
    let mut env = Env::new(rules, 0..player.games_at_once() as u64)?;
    let (start, mut moves) = (Instant::now(), 0);
    while start.elapsed() < TIMING {
        let decisions = player.decide(rules, env.positions());
        env.step(&decisions.iter().map(|decision| decision.placement).collect::<Vec<_>>())?;
        for lane in 0..decisions.len() {
            if env.games()[lane].is_over() {
                env.restart(lane);
            }
        }
        moves += decisions.len();
    }
    Ok(moves as f64 / start.elapsed().as_secs_f64())
}

impl Entry {
    fn cells(&self) -> Vec<String> {
        let lines = |height: u32| match self.strength.iter().find(|row| row.height == height) {
            Some(row) if row.method == Method::Play => figure(row.mean_lines),
            Some(row) => format!("~{}", figure(row.mean_lines)),
            None => "-".into(),
        };
        let rows = self.rules.map_or("any".into(), |rules| format!("up to {}", rules.height()));
        let speed = figure((self.moves_per_second / 1e3).round() * 1e3);
        vec![self.name.into(), rows, lines(10), lines(20), speed, self.about.into()]
    }
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let published = csv::Reader::from_reader(Source::STRENGTHS.as_bytes()).into_deserialize();
        let published: Vec<Strength> = (published.collect::<Result<_, _>>())
            .map_err(|cause| failure!("the built-in table of strengths is damaged: {cause}"))?;
        let entry = |name| {
            let player = Player::load(name)?;
            Ok(Entry {
                name,
                about: about(name),
                rules: player.made_for(),
                strength: published.iter().filter(|row| row.agent == name).cloned().collect(),
                moves_per_second: speed(&player)?,
            })
        };
        let agents = Source::built_in_names().into_iter().map(entry).collect::<Result<Vec<_>>>()?;
        let best =
            HEIGHTS.map(|(rows, _)| json!({ "most_rows": rows, "agent": Player::best_for(rows) }));
        console.result(&json!({ "agents": agents, "best": best }), || {
            let [low, high] = [10, 20].map(|rows| format!("lines on {WIDTH}×{rows}"));
            let header = ["agent", "rows", &low, &high, "moves/s", ""];
            let advice = HEIGHTS.map(|(rows, range)| format!("{} for {range}", Player::best_for(rows)));
            format!(
                "{}\n\
                Lines are the mean a game under fit-first, with uniform pieces and no preview. ~ marks an\n\
                estimate, and --json gives the intervals. Speeds were just timed, roughly, on one core.\n\n\
                The strongest: {}.\n\
                For a fast teacher or reranker, use tuned.",
                Table::new(&header, agents.iter().map(Entry::cells).collect()),
                advice.join(", ")
            )
        })
    }
}

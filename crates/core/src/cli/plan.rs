//! `minolab plan`.

use serde::Serialize;
use serde_json::json;

use super::{board::BoardFlag, console::Console, flags::Pieces};
use crate::{
    Result,
    agent::plan,
    game::{Overflow, Piece, Rules},
    search::{Order, Outcome},
    settings::{self, within},
    text::{Table, counted},
};

/// Find the fewest placements of known pieces that empty a board
#[derive(clap::Args)]
#[command(after_help = "Example:\n  minolab plan --board board.txt --pieces IOTSZJL")]
pub(super) struct Args {
    #[command(flatten)]
    board: BoardFlag,
    /// The pieces, in the order that they come; the plan may leave the last ones unused
    #[arg(long, value_name = "LETTERS")]
    pieces: Pieces,
    /// Search greedily, best first, for a plan that may be longer than it need be
    #[arg(long)]
    greedy: bool,
    /// The most boards to hold, at about 130 bytes each
    #[arg(long, value_name = "N", default_value = "3M", value_parser = settings::count)]
    nodes: u64,
    /// Rows on the board, 4 to 24
    #[arg(long, value_name = "ROWS", default_value_t = 20, value_parser = clap::value_parser!(u32).range(4..=24), help_heading = "Rules")]
    height: u32,
    /// When a placement above the top loses
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        value_name = "RULE",
        default_value = "fit-first",
        help_heading = "Rules"
    )]
    overflow: Overflow,
}

#[derive(Serialize)]
struct Step {
    piece: Piece,
    shape: &'static str,
    rotation: usize,
    column: usize,
    lines: u32,
    after: String,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        within("--nodes", self.nodes, 1..=100_000_000)?;
        let rules = Rules::new(self.height, self.overflow)?;
        let mut board = self.board.read(rules, console)?;
        let order = if self.greedy { Order::Greedy } else { Order::Shortest };
        let found = plan(rules, board, &self.pieces.0, order, self.nodes as u32);
        let step = |(&piece, &placement)| {
            let landing = rules.land(&board, piece, placement)?;
            board = landing.board;
            Some(Step {
                piece,
                shape: piece.shape(placement).text,
                rotation: placement.rotation(),
                column: placement.column(),
                lines: landing.lines,
                after: board.to_string(),
            })
        };
        let steps: Vec<_> = self.pieces.0.iter().zip(&found.moves).map_while(step).collect();
        let solved = found.outcome == Outcome::Solved;
        let summary = json!({
            "rules": rules, "outcome": found.outcome, "optimal": solved.then_some(!self.greedy),
            "nodes": found.nodes, "placements": solved.then_some(&steps),
        });
        console.result(&summary, || {
            self.describe(found.outcome, &steps, &counted(found.nodes as u64, "node"))
        })
    }

    fn describe(&self, outcome: Outcome, steps: &[Step], nodes: &str) -> String {
        let row = |step: &Step| {
            vec![
                step.piece.to_string(),
                step.shape.into(),
                step.column.to_string(),
                step.lines.to_string(),
                step.after.clone(),
            ]
        };
        match outcome {
            Outcome::Solved => format!(
                "Solved in {}, {}, after {nodes}.\n{}",
                counted(steps.len() as u64, "placement"),
                if self.greedy { "perhaps not the fewest" } else { "the fewest" },
                Table::new(
                    &["piece", "shape", "column", "lines", "board left"],
                    steps.iter().map(row).collect()
                )
            ),
            Outcome::Impossible => format!(
                "Impossible: no placements of these pieces empty the board. Proving it took {nodes}."
            ),
            Outcome::LimitReached => {
                format!("Limit reached after {nodes}, with no plan yet. Allow more --nodes.")
            }
        }
    }
}

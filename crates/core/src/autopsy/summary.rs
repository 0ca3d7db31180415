//! What an autopsy found.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    judgement::{Death, Judged},
    kinds::Cause,
};
use crate::{
    evaluate::{Measurement, share_of_replicas},
    game::{Placement, Rules},
    text::{Table, figure, percent, whole},
};

/// Why an agent dies. It is stored as `summary.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Autopsy {
    /// The estimate whose deaths were traced.
    pub result: Measurement,
    /// The agent that judged the moves.
    pub judge: String,
    /// The deaths that were kept and judged.
    pub deaths: usize,
    /// The deaths that were met, of which those are a sample.
    pub deaths_met: u64,
    /// The kinds that were met, commonest first.
    pub kinds: Vec<Kind>,
}

/// One way to die.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kind {
    /// Such as `a deep well`.
    pub name: String,
    /// The rule that gives a death this name.
    pub meaning: String,
    /// Its share of the rate of deaths.
    pub share: f64,
    /// The 95% interval of that.
    pub ci95: (f64, f64),
    /// How many of the kept deaths are of this kind.
    pub deaths: usize,
    /// The share of the rise in danger that came from moves which the judge would have played
    /// otherwise, on average. The rest came from the pieces.
    pub due_to_mistakes: f64,
    /// The boards of a typical such death, in order, drawn as `--board` takes them.
    pub example: Vec<String>,
    /// Where that game turned.
    pub turning_point: TurningPoint,
}

/// The move on which a game turned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurningPoint {
    /// The game's number in `deaths.parquet`.
    pub game: usize,
    /// The last tidy board, which is the example's first; `None` if it lies too far back.
    pub last_tidy: Option<String>,
    /// The move's index in the example.
    pub ply: usize,
    /// The board before the move.
    pub board: String,
    /// The piece's letter.
    pub piece: String,
    /// That of the piece in the hold, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    /// The agent's move; `None` if it gave up.
    pub played: Option<Move>,
    /// The judge's, if it is another.
    pub better: Option<Move>,
}

/// A placement, and what the judge thinks of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Move {
    /// Whether it holds first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hold: bool,
    /// Clockwise quarter turns.
    pub rotation: usize,
    /// The column of the leftmost cell, from 0.
    pub column: usize,
    /// Higher is better; `None` if it loses.
    pub score: Option<f32>,
    /// The risk of the board left, if the judge is a risk network.
    pub risk: Option<f64>,
}

/// The kinds of `deaths`, which come from `replicas` replicas and are in order of weight.
pub(super) fn kinds(deaths: &[Death], replicas: usize, rules: Rules, risks: bool) -> Vec<Kind> {
    let kind = |cause: Cause| {
        let own: Vec<_> = deaths.iter().enumerate().filter(|(_, at)| at.cause == cause).collect();
        let mut parts = vec![(0.0, 0.0); replicas];
        for death in deaths {
            let (inside, outside) = &mut parts[death.replica];
            *(if death.cause == cause { inside } else { outside }) += death.weight;
        }
        let (game, example) = typical(&own)?;
        let (share, ci95) = share_of_replicas(&parts, (own.len(), deaths.len() - own.len()));
        let mistaken = own.iter().map(|(_, death)| death.weight * death.due_to_mistakes());
        Some(Kind {
            name: cause.name().into(),
            meaning: cause.meaning(rules),
            share,
            ci95,
            deaths: own.len(),
            due_to_mistakes: mistaken.sum::<f64>() / share,
            example: example.moves.iter().map(|at| at.position.board.to_string()).collect(),
            turning_point: TurningPoint::of(game, example, rules, risks),
        })
    };
    let mut kinds: Vec<_> = Cause::ALL.into_iter().filter_map(kind).collect();
    kinds.sort_by(|a, b| b.share.total_cmp(&a.share));
    kinds
}

/// The death of median length, by weight.
fn typical<'a>(deaths: &[(usize, &'a Death)]) -> Option<(usize, &'a Death)> {
    let mut sorted = deaths.to_vec();
    sorted.sort_by_key(|(_, death)| death.moves.len());
    let mut left = deaths.iter().map(|(_, death)| death.weight).sum::<f64>() / 2.0;
    sorted.into_iter().find(|(_, death)| {
        left -= death.weight;
        left <= 0.0
    })
}

impl TurningPoint {
    fn of(game: usize, death: &Death, rules: Rules, risks: bool) -> Self {
        let turn @ &Judged { position, played, score, .. } = &death.moves[death.turning];
        let describe = |placement: Placement, score: Option<f32>| Move {
            hold: placement.holds(),
            rotation: placement.rotation(),
            column: placement.column(),
            score,
            risk: risks.then(|| score.map_or(1.0, |score| f64::from(-score).exp().min(1.0))),
        };
        let first = death.moves[0].position.board;
        Self {
            game,
            last_tidy: rules.is_tidy(&first).then(|| first.to_string()),
            ply: death.turning,
            board: position.board.to_string(),
            piece: position.piece.to_string(),
            held: position.held().map(|piece| piece.to_string()),
            played: played.map(|placement| describe(placement, score)),
            better: turn.better().map(|(placement, score)| describe(placement, Some(score))),
        }
    }
}

impl fmt::Display for Autopsy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |kind: &Kind| {
            vec![
                kind.name.clone(),
                percent(kind.share),
                format!("{} to {}", percent(kind.ci95.0), percent(kind.ci95.1)),
                whole(kind.deaths as u64),
                percent(kind.due_to_mistakes),
            ]
        };
        let header = ["kind of death", "share", "95% interval", "kept", "due to mistakes"];
        let Self { result, judge, .. } = self;
        let Measurement { rules, agent, .. } = result;
        writeln!(f, "Rules: {rules}\n{agent} {} {result}.", rules.objective().verb())?;
        write!(f, "{}", Table::new(&header, self.kinds.iter().map(row).collect()))?;
        let (kept, met) = (whole(self.deaths as u64), figure(self.deaths_met as f64));
        writeln!(f, "{judge} judged {kept} of the {met} deaths met.")?;
        let warnings = Measurement::all_warnings(&[(&result.agent, result)]);
        warnings.iter().try_for_each(|warning| writeln!(f, "{warning}"))
    }
}

//! Every placement of one position, with an agent's reasons.

use serde::Serialize;
use serde_json::{Map, Value};

use super::loading::player::Player;
use crate::{
    Result,
    game::{Afterstate, Landing, Placement, Position, Rules},
    store::to_json,
};

#[derive(Serialize)]
pub(crate) struct Explanation {
    /// The index of the placement that the agent plays.
    pub choice: Option<usize>,
    pub placements: Vec<Explained>,
}

#[derive(Serialize)]
pub(crate) struct Explained {
    #[serde(skip)]
    pub placement: Placement,
    /// Whether it holds first. With no shape, it does nothing else.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hold: bool,
    pub shape: &'static str,
    pub rotation: usize,
    pub column: usize,
    pub game_over: bool,
    pub lines: Option<u32>,
    pub after: Option<String>,
    /// `None` if the agent does not consider the placement.
    pub score: Option<f32>,
    pub probability: Option<f32>,
    /// A risk network's risk for the board left.
    pub risk: Option<f64>,
    pub features: Option<Map<String, Value>>,
}

impl Player {
    pub(crate) fn explain(&self, rules: Rules, position: Position) -> Result<Explanation> {
        let scores = self.score(rules, &[position])[0];
        let network = self.network.as_ref().map(|(network, temperature)| {
            let scores = network.score(rules, &[position])[0];
            (scores, scores.softmax(*temperature))
        });
        let seen =
            self.plain.as_ref().map_or(position, |heuristic| heuristic.view(rules, position));
        let explain = |placement: Placement| {
            let (landing, piece) =
                (rules.outcome(&position, placement), rules.piece_placed(&position, placement));
            let features = |(landing, left): (Landing, Afterstate)| {
                let values = self.features.values_holding(left.queue.held(), rules, &landing);
                let names = self.features.names().into_iter().map(String::from);
                names.zip(values.iter().map(to_json)).collect()
            };
            Explained {
                placement,
                hold: placement.holds(),
                shape: piece.map_or("", |piece| piece.drawing(placement)),
                rotation: placement.rotation(),
                column: placement.column(),
                game_over: landing.is_none(),
                lines: landing.map(|landing| landing.lines),
                after: landing.map(|landing| landing.board.to_string()),
                score: scores.get(placement),
                probability: network.map(|(_, shares)| shares[placement.action()]),
                risk: network.filter(|_| self.knows_risk).map(|(scores, _)| {
                    scores.get(placement).map_or(1.0, |score| f64::from(-score).exp().min(1.0))
                }),
                features: piece.and(rules.play(&seen, placement)).map(features),
            }
        };
        let placements: Vec<_> = rules.moves(&position).iter().map(explain).collect();
        let played = scores.best().or_else(|| self.decide(rules, &[position])[0].placement);
        self.status()?;
        Ok(Explanation {
            choice: placements.iter().position(|explained| Some(explained.placement) == played),
            placements,
        })
    }
}

impl Explained {
    /// Its shape, after the word `hold` if it holds first.
    pub fn label(&self) -> String {
        format!("{}{}", if self.hold { "hold " } else { "" }, self.shape).trim_end().into()
    }
}

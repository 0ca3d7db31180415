//! Measurements kept on disk, so that an experiment that is run again does not repeat them.

use std::{path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Progress, Result,
    agent::{Agent, Filtered, Player, Selection, Source},
    evaluate::{EvalSettings, Measurement, measure},
    game::Rules,
    learn::Device,
    network::Model,
    store::{self, Format},
};

const FORMAT: Format = Format { name: "minolab-measurement", version: 1 };

#[derive(Serialize, Deserialize)]
struct Stored {
    result: Measurement,
    game_lines: Vec<u64>,
}

/// Reads the measurement in `path`.
pub(super) fn read(path: &Path) -> Result<Measurement> {
    let Stored { mut result, game_lines } = store::read_json(path, FORMAT)?;
    result.game_lines = game_lines;
    Ok(result)
}

/// How an experiment measures its agents.
#[derive(Clone, Copy)]
pub(super) struct Gauge<'a> {
    pub rules: Rules,
    pub settings: &'a EvalSettings,
    pub seed: u64,
    pub progress: &'a dyn Progress,
}

impl Gauge<'_> {
    /// The measurement in `path`, which is taken first if it is missing or damaged.
    pub fn measure(self, path: &Path, name: &str, agent: &dyn Agent) -> Result<Measurement> {
        let kept = read(path);
        if kept.is_ok() || store::is_newer(path, FORMAT) {
            return kept;
        }
        let result = measure(agent, name, self.rules, self.settings, self.seed, self.progress)?;
        self.progress.note(&format!("{name}: {result}"));
        store::write_json(
            path,
            FORMAT,
            &Stored { game_lines: result.game_lines.clone(), result: result.clone() },
        )?;
        Ok(result)
    }
}

/// The model in a training folder, as an agent. It plays on `device` if that is the faster.
pub(super) fn trained_player(folder: &Path, device: &Device) -> Result<Player> {
    let backend = |Model { blueprint, parameters, .. }: &Model| {
        Ok(device.fastest_evaluator(blueprint, parameters))
    };
    Player::of(&folder.display().to_string(), Source::Model(Model::read(folder)?), &backend)
}

/// One setting of the hybrid.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "selection", content = "p", rename_all = "kebab-case")]
pub(crate) enum Cut {
    TopP(f32),
    MinP(f32),
}

impl Cut {
    /// The hybrid of an imitation network and `judge`.
    pub(super) fn hybrid(self, network: &Player, judge: Arc<dyn Agent>) -> Filtered {
        let selection = match self {
            Self::TopP(p) => Selection::TopP { p, temperature: 1.0 },
            Self::MinP(p) => Selection::MinP { p, temperature: 1.0 },
        };
        Filtered { proposer: network.agent.clone(), selection, judge }
    }

    /// The name of the file that keeps its measurement.
    pub(super) fn file(self) -> String {
        format!("{self}.json")
    }

    /// Its key in an agent's spec, and its value.
    pub fn parts(self) -> (&'static str, f32) {
        match self {
            Self::TopP(p) => ("top-p", p),
            Self::MinP(p) => ("min-p", p),
        }
    }
}

impl std::fmt::Display for Cut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (key, p) = self.parts();
        write!(f, "{key}={p}")
    }
}

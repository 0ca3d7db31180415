//! One setting of the hybrid.

use serde::{Deserialize, Serialize};

use crate::agent::{Filtered, Player, Selection, judge_for};

/// One setting of the hybrid.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "selection", content = "p", rename_all = "kebab-case")]
pub(crate) enum Cut {
    TopP(f32),
    MinP(f32),
}

impl Cut {
    /// The hybrid of an imitation network and `judge`.
    pub(crate) fn hybrid(self, name: &str, network: &Player, judge: &Player) -> Player {
        let selection = match self {
            Self::TopP(p) => Selection::TopP { p, temperature: 1.0 },
            Self::MinP(p) => Selection::MinP { p, temperature: 1.0 },
        };
        let fingerprint = format!("{}+{},{self}", network.fingerprint, judge.fingerprint);
        let judge = judge_for(&**network, judge.agent.clone());
        let mut hybrid =
            Player::new(name, Filtered { proposer: network.agent.clone(), selection, judge });
        hybrid.fingerprint = fingerprint;
        hybrid
    }

    /// The name of the file that keeps its measurement.
    pub(crate) fn file(self) -> String {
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

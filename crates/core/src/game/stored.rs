//! Rules as files hold them.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::{Dealer, Objective, Overflow, PointsTable, RuleChoices, Rules, WIDTH};
use crate::{settings::is_default, store::Format};

#[derive(Serialize, Deserialize)]
struct StoredRules {
    width: usize,
    height: u32,
    overflow: Overflow,
    #[serde(default, skip_serializing_if = "is_default")]
    dealer: Dealer,
    #[serde(default, skip_serializing_if = "is_default")]
    preview: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    hold: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    objective: Objective,
    #[serde(default, skip_serializing_if = "is_default")]
    points: Option<PointsTable>,
    #[serde(default, skip_serializing_if = "is_default")]
    pieces: Option<u64>,
}

impl Serialize for Rules {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let RuleChoices { points, pieces, .. } = (*self).into();
        let stored = StoredRules {
            width: WIDTH,
            height: self.height(),
            overflow: self.overflow(),
            dealer: self.dealer(),
            preview: self.preview(),
            hold: self.has_hold(),
            objective: self.objective(),
            points,
            pieces,
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Rules {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredRules::deserialize(deserializer)?;
        if stored.width != WIDTH {
            return Err(Error::custom(format!("the width must be {WIDTH}, not {}", stored.width)));
        }
        let choices = RuleChoices {
            height: Some(stored.height),
            overflow: Some(stored.overflow),
            dealer: Some(stored.dealer),
            preview: Some(stored.preview),
            hold: Some(stored.hold),
            objective: Some(stored.objective),
            points: stored.points,
            pieces: stored.pieces,
        };
        choices.over(Self::default()).map_err(Error::custom)
    }
}

impl Format {
    /// The version to write for `rules`. Version 2 added all but the classic game's, whose files stay
    /// readable by a release that knows only version 1.
    pub(crate) fn for_rules(self, rules: Rules) -> Self {
        Self { version: if rules.is_classic() { 1 } else { self.version }, ..self }
    }
}

//! What `eval --data` says of an agent's match with a dataset's labels.

use serde::Serialize;

use crate::{
    Result,
    agent::Player,
    dataset::{Agreement, Corpus, Example, Labels, Split},
    text::{percent, whole},
};

/// The most rows that are searched for in the training split.
const SAMPLE: u64 = 100_000;

/// One split of some data, to compare agents with.
pub(super) struct LabelledSplit {
    corpus: Corpus,
    split: Split,
    /// Rows whose positions are not in the training split.
    unseen: Vec<Example>,
}

/// How an agent's choices match a dataset's labels. All are `None` if no data was given.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct LabelAgreement {
    /// The split that it was compared with.
    pub split: Option<Split>,
    /// The share of labels that are its choice.
    pub agreement: Option<f64>,
    /// The share that are among its best three.
    pub top3_agreement: Option<f64>,
    /// Its agreement on the positions that the training split lacks.
    pub unseen_agreement: Option<f64>,
    /// About what share of these games the agent was trained on, if it is known to be any.
    pub trained_on_share: Option<f64>,
    #[serde(skip)]
    rows: u64,
}

impl LabelledSplit {
    /// With no `split`, it takes the test rows, or else the validation or the training rows.
    pub fn new(corpus: Corpus, split: Option<Split>) -> Result<Self> {
        let held = Split::ALL.into_iter().rfind(|&split| corpus.rows(split) > 0);
        let split = split.or(held).unwrap_or(Split::Test);
        corpus.verify().and(corpus.need(split))?;
        let unseen = match split != Split::Train && corpus.rows(Split::Train) > 0 {
            true => corpus.overlap(split, SAMPLE)?.unseen,
            false => Vec::new(),
        };
        Ok(Self { corpus, split, unseen })
    }

    pub fn agreement_of(&self, player: &Player) -> Result<LabelAgreement> {
        let Self { corpus, split, unseen } = self;
        let all = corpus.agreement(*split, &**player, Labels::Hard)?;
        let on_unseen = Agreement::over(unseen, corpus.rules, &**player, Labels::Hard)?;
        let known = player.footprint.as_ref().map(|own| own.share_of(corpus, *split));
        Ok(LabelAgreement {
            split: Some(*split),
            agreement: Some(all.top1),
            top3_agreement: Some(all.top3),
            unseen_agreement: (on_unseen.rows > 0).then_some(on_unseen.top1),
            trained_on_share: known.transpose()?.flatten(),
            rows: all.rows,
        })
    }
}

impl LabelAgreement {
    /// A sentence on them, given that they are of the agent called `name`.
    pub(crate) fn describe(&self, name: &str) -> Option<String> {
        let unseen = self.unseen_agreement.map(|share| {
            format!(", and with {} where the position is not in the train split", percent(share))
        });
        Some(format!(
            "{name} agrees with {} of {} {} labels ({} in its top 3){}\n",
            percent(self.agreement?),
            whole(self.rows),
            self.split?,
            percent(self.top3_agreement?),
            unseen.unwrap_or_default()
        ))
    }

    /// A reason to doubt them, given that they are `player`'s.
    pub(super) fn warning(&self, player: &Player) -> Option<String> {
        if self.split.is_some() && player.saw_users_files && player.footprint.is_none() {
            return Some("it was trained on files that may hold these games, and it has no record by which to check".into());
        }
        let (share, split) = self.trained_on_share.zip(self.split)?;
        Some(format!(
            "it was trained on about {:.0}% of these {split} games, so its agreement says little of new ones",
            100.0 * share
        ))
    }
}

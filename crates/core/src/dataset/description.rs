//! Datasets in words, for reports and for the models that are trained on them.

use std::{fmt, path::Path};

use serde::{Deserialize, Serialize};

use super::{Corpus, origin::Origin};
use crate::text::counted;

/// The data behind one `--data` flag.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Description {
    /// The name of its file or folder. The rest of its path says more of a machine than of the data.
    pub name: String,
    pub rows: u64,
    /// `None` for users' own files.
    pub teacher: Option<String>,
    /// The agent that played the games, if not the teacher.
    pub player: Option<String>,
    /// In a model's history, whether half its rows were shown in a mirror.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mirrored: Option<bool>,
}

/// The last name in `path`, even if that is spelt `.` or `..`.
pub(super) fn name_of(path: &Path) -> String {
    let full = path.canonicalize().unwrap_or_default();
    path.file_name().or(full.file_name()).unwrap_or_default().to_string_lossy().into()
}

impl Corpus {
    pub fn descriptions(&self) -> Vec<Description> {
        let describe = |(number, origin): (usize, &Origin)| Description {
            name: origin.name.clone(),
            rows: self.parts_from(number).map(|part| part.rows).sum(),
            teacher: origin.teacher.as_ref().map(|teacher| teacher.name.clone()),
            player: origin.player.clone(),
            mirrored: None,
        };
        self.origins.iter().enumerate().map(describe).collect()
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the dataset {}, of {} ", self.name, counted(self.rows, "row"))?;
        if let Some(player) = &self.player {
            write!(f, "played by {player} and ")?;
        }
        match &self.teacher {
            Some(teacher) => write!(f, "labelled by the teacher {teacher}")?,
            None => write!(f, "labelled by an unknown teacher")?,
        }
        match self.mirrored {
            Some(true) => write!(f, " (mirrored)"),
            Some(false) => write!(f, " (not mirrored)"),
            None => Ok(()),
        }
    }
}

//! One or more datasets, opened for reading.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Labels, MANIFEST_FILE, Split, Table,
    manifest::{Manifest, Teacher},
    reader,
};
use crate::{
    Error, Result,
    agent::{Agent, Scores},
    error::{require, usage},
    game::{ACTIONS, Board, Overflow, Placement, PlacementSet, Position, Purpose, Rules},
    store,
};

const MEND: &str = "restore it, or run the same `generate` command again to rewrite it";

/// The data behind one `--data` flag.
pub(super) struct Origin {
    pub rules: Rules,
    /// `None` for users' own files.
    pub teacher: Option<Teacher>,
    stores_scores: bool,
}

/// One file's rows of one split.
pub(super) struct Part {
    pub path: PathBuf,
    pub split: Split,
    pub rows: u64,
    pub origin: usize,
    sha256: String,
}

pub(crate) struct Corpus {
    /// The rules of a network trained on it.
    pub rules: Rules,
    pub(super) origins: Vec<Origin>,
    pub(super) parts: Vec<Part>,
}

/// A row with all that is known of the teacher's view.
#[derive(Clone)]
pub(crate) struct Example {
    pub position: Position,
    pub action: Placement,
    pub safe: PlacementSet,
    /// The teacher's scores and their temperature.
    pub scores: Option<(Scores, f32)>,
    pub symmetric: bool,
}

impl Example {
    /// The probability to teach for each action.
    pub fn target(&self, labels: Labels) -> [f32; ACTIONS] {
        match &self.scores {
            Some((scores, temperature))
                if labels == Labels::Soft && scores.get(self.action).is_some() =>
            {
                scores.softmax(*temperature)
            }
            _ => std::array::from_fn(|action| f32::from(action == self.action.action())),
        }
    }

    /// Whether `placement` is the teacher's choice, or ties with it.
    pub fn agrees(&self, placement: Placement) -> bool {
        placement == self.action || self.scores.is_some_and(|(scores, _)| scores.is_best(placement))
    }
}

impl Corpus {
    /// Opens dataset folders, Parquet files, and folders of Parquet files. Those with no manifest
    /// take their rules from `height` and `overflow`, or else from the others.
    pub fn open(
        paths: &[PathBuf],
        height: Option<u32>,
        overflow: Option<Overflow>,
    ) -> Result<Self> {
        require!(!paths.is_empty(), "no dataset is given; add --data DIR");
        let manifests = paths.iter().map(|path| {
            path.join(MANIFEST_FILE).exists().then(|| Manifest::read(path)).transpose()
        });
        let manifests = manifests.collect::<Result<Vec<_>>>()?;
        let made: Vec<_> = paths
            .iter()
            .zip(&manifests)
            .filter_map(|(path, manifest)| {
                let rules = manifest
                    .as_ref()
                    .map(|manifest| manifest.rules)
                    .or_else(|| enclosing_rules(path))?;
                Some((path.display().to_string(), rules))
            })
            .collect();
        let rules = Rules::shared(&made, height, overflow)?;

        let mut corpus = Self { rules, origins: Vec::new(), parts: Vec::new() };
        for (path, manifest) in paths.iter().zip(manifests) {
            match manifest {
                Some(manifest) => corpus.add_dataset(path, manifest)?,
                None => corpus.add_users_files(path)?,
            }
            if !corpus
                .parts
                .iter()
                .any(|part| part.origin + 1 == corpus.origins.len() && part.rows > 0)
            {
                return Err(Error::in_file(
                    path,
                    "it holds no rows; make a dataset with `minolab generate`",
                ));
            }
        }
        corpus.parts.retain(|part| part.rows > 0);
        Ok(corpus)
    }

    fn add_dataset(&mut self, folder: &Path, manifest: Manifest) -> Result<()> {
        let height = manifest.rules.height();
        require!(
            height <= self.rules.height(),
            "{} has boards of {height} rows, too high for {}; use --height {height} or more",
            folder.display(),
            self.rules
        );
        for file in manifest.files {
            let path = folder.join(&file.path);
            if !path.is_file() {
                return Err(Error::in_file(
                    &path,
                    format!("the manifest lists it, but it is missing; {MEND}"),
                ));
            }
            self.parts.push(Part {
                path,
                split: file.split,
                rows: file.rows,
                origin: self.origins.len(),
                sha256: file.sha256,
            });
        }
        let stores_scores = manifest.scores && manifest.teacher.heuristic.is_none();
        self.origins.push(Origin {
            rules: manifest.rules,
            teacher: Some(manifest.teacher),
            stores_scores,
        });
        Ok(())
    }

    fn add_users_files(&mut self, path: &Path) -> Result<()> {
        if !path.exists() {
            return Err(usage!(
                "there is no dataset at {}; make one with `minolab generate`",
                path.display()
            ));
        }
        if path.join(store::IDENTITY_FILE).exists() {
            return Err(Error::in_file(
                path,
                format!(
                    "it has no {MANIFEST_FILE}, so it is not a finished dataset; if `generate` began it, run that command, or its other shards, again"
                ),
            ));
        }
        for path in parquet_files(path, 0)? {
            let (games, sha256) = (reader::read_games(&path)?, store::file_checksum(&path)?);
            for split in Split::ALL {
                let rows = games.iter().filter(|&&game| split_of(game) == split).count() as u64;
                self.parts.push(Part {
                    path: path.clone(),
                    split,
                    rows,
                    origin: self.origins.len(),
                    sha256: sha256.clone(),
                });
            }
        }
        self.origins.push(Origin { rules: self.rules, teacher: None, stores_scores: false });
        Ok(())
    }

    pub(super) fn parts(&self, split: Split) -> Vec<&Part> {
        self.parts.iter().filter(|part| part.split == split).collect()
    }

    /// The files that it reads.
    pub fn files(&self) -> Vec<PathBuf> {
        self.parts.iter().map(|part| part.path.clone()).collect()
    }

    pub fn rows(&self, split: Split) -> u64 {
        self.parts(split).iter().map(|part| part.rows).sum()
    }

    /// Fails unless `split` has rows.
    pub fn need(&self, split: Split) -> Result<()> {
        require!(
            self.rows(split) > 0,
            "the data has no {split} rows; it is split by game, so give it more games (100 or more)"
        );
        Ok(())
    }

    /// The first teacher, if it is a plain heuristic.
    pub fn heuristic(&self) -> Option<crate::heuristic::Heuristic> {
        self.origins[0].teacher.as_ref()?.heuristic.clone()
    }

    /// Whether every teacher is known to treat mirrored positions alike.
    pub fn is_symmetric(&self) -> bool {
        self.origins
            .iter()
            .all(|origin| origin.teacher.as_ref().is_some_and(|teacher| teacher.symmetric))
    }

    /// A short digest of the rows and their teachers' scores, wherever the files lie.
    pub fn fingerprint(&self) -> String {
        let teachers: Vec<_> = self
            .origins
            .iter()
            .flat_map(|origin| &origin.teacher)
            .map(|teacher| (&teacher.heuristic, teacher.temperature))
            .collect();
        let files: Vec<_> = self.parts.iter().map(|part| &part.sha256).collect();
        store::checksum(serde_json::json!([teachers, files]).to_string().as_bytes())[..16].into()
    }

    /// The memory that a loaded part takes.
    pub(super) fn bytes(&self, part: &Part) -> u64 {
        let scores = if self.origins[part.origin].stores_scores { size_of::<Scores>() } else { 0 };
        part.rows * (size_of::<super::Row>() + size_of::<u64>() + scores) as u64
    }

    fn verify_part(part: &Part) -> Result<()> {
        store::cancel::check()?;
        match store::file_checksum(&part.path)? == part.sha256 {
            true => Ok(()),
            false => Err(Error::in_file(
                &part.path,
                format!("its checksum is wrong, so it has been cut short or altered; {MEND}"),
            )),
        }
    }

    /// Checks every file's checksum, so that damage is found before long work and not during it.
    pub fn verify(&self) -> Result<()> {
        use rayon::prelude::*;
        self.parts.par_iter().map(Self::verify_part).find_first(Result::is_err).unwrap_or(Ok(()))
    }

    pub(super) fn load(&self, part: &Part) -> Result<Table> {
        let origin = &self.origins[part.origin];
        let mut table = reader::read_table(&part.path, origin.rules, origin.stores_scores)?;
        if origin.teacher.is_none() {
            let mut games = table.games.iter();
            table.rows.retain(|_| games.next().is_some_and(|&game| split_of(game) == part.split));
            table.games.retain(|&game| split_of(game) == part.split);
        }
        if table.rows.len() as u64 != part.rows {
            return Err(Error::in_file(
                &part.path,
                format!("it has {} rows where {} are listed; {MEND}", table.rows.len(), part.rows),
            ));
        }
        table.rows.shrink_to_fit();
        Ok(table)
    }

    /// Up to `count` training boards, from the first files.
    pub fn boards(&self, count: usize) -> Result<Vec<Board>> {
        let mut boards = Vec::new();
        for part in self.parts(Split::Train) {
            if boards.len() < count {
                boards.extend(
                    self.load(part)?.rows.iter().take(count - boards.len()).map(|row| row.board),
                );
            }
        }
        Ok(boards)
    }

    /// Completes `picks`, each a loaded part and a row of it, with their teachers' scores.
    pub(super) fn examples(&self, picks: &[(&Part, &Table, usize)]) -> Vec<Example> {
        // A loop that only copies lets the cache misses of scattered rows overlap.
        let rows: Vec<_> = picks.iter().map(|&(_, table, index)| table.rows[index]).collect();
        let example = |(&(part, table, index), row): (&(&Part, &Table, usize), super::Row)| {
            let Origin { rules, teacher, .. } = &self.origins[part.origin];
            Example {
                position: Position::new(row.board, row.piece),
                action: row.action,
                safe: rules.safe_placements(&row.board, row.piece),
                scores: table
                    .scores
                    .get(index)
                    .copied()
                    .zip(teacher.as_ref().map(|teacher| teacher.temperature)),
                symmetric: teacher.as_ref().is_some_and(|teacher| teacher.symmetric),
            }
        };
        let mut examples: Vec<_> = picks.iter().zip(rows).map(example).collect();
        for (number, origin) in self.origins.iter().enumerate() {
            if let Some(Teacher { heuristic: Some(heuristic), temperature, .. }) = &origin.teacher {
                let own: Vec<_> =
                    (0..picks.len()).filter(|&i| picks[i].0.origin == number).collect();
                let positions: Vec<_> = own.iter().map(|&i| examples[i].position).collect();
                for (i, scores) in own.into_iter().zip(heuristic.score(origin.rules, &positions)) {
                    examples[i].scores = Some((scores, *temperature));
                }
            }
        }
        // A teacher that sees a reduced board can score placements that lose on the real one.
        for example in examples
            .iter_mut()
            .filter(|example| example.safe != example.position.piece.placements())
        {
            example.scores.iter_mut().for_each(|(scores, _)| scores.keep(example.safe));
        }
        examples
    }
}

/// The rules of the dataset that `path` is a split or a shard of.
fn enclosing_rules(path: &Path) -> Option<Rules> {
    let path = path.canonicalize().ok()?;
    let split = if path.is_dir() { &path } else { path.parent()? };
    Split::ALL.iter().find(|name| split.ends_with(name.to_string()))?;
    Some(Manifest::read(split.parent()?).ok()?.rules)
}

/// The split of a game in a user's file: 90%, 5% and 5%, by a hash of its number.
fn split_of(game: i64) -> Split {
    match Purpose::Shuffle.seed(0, game as u64) % 20 {
        0 => Split::Validation,
        1 => Split::Test,
        _ => Split::Train,
    }
}

/// `path` itself if it is a file, or else the Parquet files below it, sorted.
fn parquet_files(path: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        let wanted = depth == 0
            || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("parquet"));
        return Ok(wanted.then(|| path.into()).into_iter().collect());
    }
    // Splitting its rows again would train on its test games.
    require!(
        !path.join(MANIFEST_FILE).exists(),
        "{} is a dataset of its own; give it its own --data",
        path.display()
    );
    let mut files = Vec::new();
    for entry in fs::read_dir(path).map_err(Error::io("list", path))? {
        let entry = entry.map_err(Error::io("list", path))?;
        // The depth limit ends loops of links.
        if depth < 8 && !entry.file_name().to_string_lossy().starts_with('.') {
            files.extend(parquet_files(&entry.path(), depth + 1)?);
        }
    }
    files.sort();
    Ok(files)
}

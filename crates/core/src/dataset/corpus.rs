//! One or more datasets, opened for reading.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

pub(super) use super::part::Part;
use super::{
    DEATHS_FILE, Labels, MANIFEST_FILE, Split, Table,
    description::name_of,
    manifest::{Manifest, Teacher},
    reader::Reader,
    users_files::{Listing, Scan, split_of},
};
use crate::{
    Destination, Error, Progress, Result,
    agent::{Agent, Scores},
    error::{require, usage},
    game::{ACTIONS, Board, Overflow, Placement, PlacementSet, Position, Rules},
    store,
};

/// The most rows of a user's validation or test split in one part, as in our own files.
const HELD_OUT_ROWS: u64 = 100_000;
/// A file that is too large for the memory is cut so that this many of its runs fit and mix.
const RUNS_IN_MEMORY: u64 = 4;
const MEND: &str = "restore it, or run the same `generate` command again to rewrite it";

/// The data behind one `--data` flag.
#[derive(Clone)]
pub(super) struct Origin {
    /// That of its file or folder.
    pub name: String,
    pub rules: Rules,
    /// `None` for users' own files.
    pub teacher: Option<Teacher>,
    /// The agent that played the games, if not the teacher.
    pub player: Option<String>,
    pub stores_scores: bool,
}

impl Origin {
    /// One with no name and no other player than its teacher.
    pub fn new(rules: Rules, teacher: Option<Teacher>, stores_scores: bool) -> Self {
        Self { name: String::new(), rules, teacher, player: None, stores_scores }
    }
}

#[derive(Clone)]
#[doc(hidden)]
pub struct Corpus {
    /// The rules of a network trained on it.
    pub rules: Rules,
    pub(super) origins: Vec<Origin>,
    pub(super) parts: Vec<Part>,
    pub(super) warnings: Vec<String>,
}

/// A row with all that is known of the teacher's view.
#[derive(Clone)]
#[doc(hidden)]
pub struct Example {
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
    /// take their rules from `height` and `overflow`, or else from the others, and have every row
    /// checked now.
    pub fn open(
        paths: &[PathBuf],
        height: Option<u32>,
        overflow: Option<Overflow>,
    ) -> Result<Self> {
        require!(!paths.is_empty(), "no dataset is given; add --data DIR");
        let data_in = |path: &PathBuf| {
            let is_autopsy =
                [DEATHS_FILE, store::IDENTITY_FILE].map(|name| path.join(name).exists());
            if is_autopsy == [true; 2] { path.join(DEATHS_FILE) } else { path.clone() }
        };
        let paths: Vec<_> = paths.iter().map(data_in).collect();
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

        let mut corpus =
            Self { rules, origins: Vec::new(), parts: Vec::new(), warnings: Vec::new() };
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

    /// Teachers with no files.
    pub(super) fn in_memory(rules: Rules, origins: Vec<Origin>) -> Self {
        Self { rules, origins, parts: Vec::new(), warnings: Vec::new() }
    }

    fn add_dataset(&mut self, folder: &Path, manifest: Manifest) -> Result<()> {
        let height = manifest.rules.height();
        require!(
            height <= self.rules.height(),
            "{} has boards of {height} rows, too high for {}; use --height {height} or more",
            folder.display(),
            self.rules
        );
        let listed: HashSet<_> =
            manifest.files.iter().map(|file| folder.join(&file.path)).collect();
        let unlisted: Vec<_> = (Split::ALL.into_iter())
            .map(|split| folder.join(split.to_string()))
            .filter(|split| split.is_dir())
            .flat_map(|split| Listing::of(&split).unwrap_or_default().parquet)
            .filter(|path| !listed.contains(path))
            .collect();
        self.note_unread(
            &unlisted,
            "the manifest does not list it; move it out, and give it its own --data",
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
                blocks: None,
                cut_short: false,
            });
        }
        let stores_scores = manifest.scores && manifest.teacher.heuristic.is_none();
        self.origins.push(Origin {
            name: name_of(folder),
            rules: manifest.rules,
            teacher: Some(manifest.teacher),
            player: manifest.player,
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
        let Listing { parquet, others } = Listing::of(path)?;
        self.note_unread(&others, "it is not a Parquet file");
        let scans: Vec<_> = parquet.par_iter().map(|path| Scan::of(path, self.rules)).collect();
        let (mut unreachable, mut rows) = (0, 0);
        for (path, scan) in parquet.iter().zip(scans) {
            let scan = scan?;
            unreachable += scan.unreachable;
            for (split, counts) in Split::ALL.into_iter().zip(scan.blocks) {
                let part = Part {
                    path: path.clone(),
                    split,
                    rows: counts.iter().copied().map(u64::from).sum(),
                    origin: self.origins.len(),
                    sha256: scan.sha256.clone(),
                    blocks: Some((0, counts)),
                    cut_short: false,
                };
                rows += part.rows;
                let most = if split == Split::Train { u64::MAX } else { HELD_OUT_ROWS };
                self.parts.extend(part.runs(most));
            }
        }
        // A few are no sign of a mistake: `generate` starts some games from random boards.
        if unreachable > rows / 100 {
            self.warnings.push(format!(
                "{}: {unreachable} of {rows} boards have an empty row under a filled one, which no game reaches; check that bit 0 is the floor, and that the falling piece is left out",
                path.display()
            ));
        }
        self.origins.push(Origin { name: name_of(path), ..Origin::new(self.rules, None, false) });
        Ok(())
    }

    fn note_unread(&mut self, files: &[PathBuf], reason: &str) {
        self.warnings.extend(files.split_first().map(|(first, rest)| match rest.len() {
            0 => format!("{} is not read: {reason}", first.display()),
            more => format!("{}, like {more} more, is not read: {reason}", first.display()),
        }));
    }

    /// Tells the user of files that are left out, and of rows that look wrong.
    pub fn warn(&self, progress: &dyn Progress) {
        crate::progress::warn(progress, &self.warnings);
    }

    /// The parts of `split`, where those of users' files that take more than `limit` bytes are cut.
    pub(super) fn parts_within(&self, split: Split, limit: u64) -> Vec<Part> {
        let cut = |part: &Part| match self.bytes(part) {
            bytes if bytes > limit => part.runs(limit / RUNS_IN_MEMORY / (bytes / part.rows)),
            _ => vec![part.clone()],
        };
        self.parts(split).into_iter().flat_map(cut).collect()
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
        // A file counts once for each of its splits, however it is cut.
        let files: Vec<_> = self
            .parts
            .iter()
            .filter(|part| part.span().start == 0)
            .map(|part| &part.sha256)
            .collect();
        store::checksum(serde_json::json!([teachers, files]).to_string().as_bytes())[..16].into()
    }

    /// The memory that a loaded part takes.
    pub(super) fn bytes(&self, part: &Part) -> u64 {
        let scores = if self.origins[part.origin].stores_scores { size_of::<Scores>() } else { 0 };
        part.rows * (size_of::<super::Row>() + size_of::<u64>() + scores) as u64
    }

    fn verify_checksum(part: &Part) -> Result<()> {
        store::cancel::check()?;
        match store::file_checksum(&part.path)? == part.sha256 {
            true => Ok(()),
            false => Err(Error::in_file(
                &part.path,
                format!("its checksum is wrong, so it has been cut short or altered; {MEND}"),
            )),
        }
    }

    /// Checks the manifests' checksums, so that damage is found before long work and not during it.
    pub fn verify(&self) -> Result<()> {
        self.check_listed(Self::verify_checksum)
    }

    /// If earlier work in `out` may be deleted, also reads the rows that [`Self::verify`] takes on
    /// their manifest's word.
    pub fn check_before_replacing(&self, out: &Destination) -> Result<()> {
        if out.force { self.check_listed(|part| self.stream(part, |_| {})) } else { Ok(()) }
    }

    fn check_listed(&self, check: impl Fn(&Part) -> Result<()> + Sync + Send) -> Result<()> {
        let listed = self.parts.par_iter().filter(|part| part.blocks.is_none());
        listed.map(check).find_first(Result::is_err).unwrap_or(Ok(()))
    }

    /// Hands `visit` the rows of `part`, a batch at a time.
    pub(super) fn stream(&self, part: &Part, mut visit: impl FnMut(&Table)) -> Result<()> {
        let origin = &self.origins[part.origin];
        let reader =
            Reader { path: &part.path, rules: origin.rules, with_scores: origin.stores_scores };
        let (mut own, mut rows) = (Table::default(), 0);
        reader.stream(part.span(), |batch| {
            let mut batch = batch;
            if origin.teacher.is_none() {
                let all = batch.games.iter().copied().zip(batch.rows.iter().copied());
                (own.games, own.rows) =
                    all.filter(|&(game, _)| split_of(game) == part.split).unzip();
                batch = &own;
            }
            let first;
            if part.cut_short && rows + batch.rows.len() as u64 > part.rows {
                first = batch.first((part.rows - rows) as usize);
                batch = &first;
            }
            rows += batch.rows.len() as u64;
            visit(batch);
        })?;
        let cause = match origin.teacher {
            _ if rows == part.rows => return Ok(()),
            Some(_) => format!("it has {rows} rows where {} are listed; {MEND}", part.rows),
            None => "it has changed since this command began; run the command again".into(),
        };
        Err(Error::in_file(&part.path, cause))
    }

    pub(super) fn load(&self, part: &Part) -> Result<Table> {
        // A manifest's count is not yet known to be true, so it cannot claim much memory.
        let room = if part.blocks.is_some() { part.rows } else { part.rows.min(1 << 20) } as usize;
        let mut table = Table::default();
        table.rows.reserve_exact(room);
        table.games.reserve_exact(room);
        self.stream(part, |batch| table.append(batch))?;
        table.rows.shrink_to_fit();
        table.scores.shrink_to_fit();
        Ok(table)
    }

    /// Up to `count` boards of `split`, from the first files.
    pub fn boards(&self, split: Split, count: usize) -> Result<Vec<Board>> {
        let mut boards = Vec::new();
        for part in self.parts(split).iter().flat_map(|part| part.runs(count as u64)) {
            if boards.len() < count {
                self.stream(&part, |batch| {
                    boards
                        .extend(batch.rows.iter().take(count - boards.len()).map(|row| row.board));
                })?;
            }
        }
        Ok(boards)
    }

    /// Completes `picks`, each a dataset's number, a table and a row of it, with their teachers' scores.
    pub(super) fn examples(&self, picks: &[(usize, &Table, usize)]) -> Vec<Example> {
        // A loop that only copies lets the cache misses of scattered rows overlap.
        let rows: Vec<_> = picks.iter().map(|&(_, table, index)| table.rows[index]).collect();
        let example = |(&(origin, table, index), row): (&(usize, &Table, usize), super::Row)| {
            let Origin { rules, teacher, .. } = &self.origins[origin];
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
                let own: Vec<_> = (0..picks.len()).filter(|&i| picks[i].0 == number).collect();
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

/// The rules of the dataset that `path` is a split or a shard of, or of the autopsy that it is from.
fn enclosing_rules(path: &Path) -> Option<Rules> {
    let path = path.canonicalize().ok()?;
    if path.ends_with(DEATHS_FILE) {
        let settings = Destination::new(path.parent()?).earlier_settings()?;
        let rules: Rules = serde_json::from_value(settings.get("rules")?.clone()).ok()?;
        // A dataset has no dealer.
        return Rules::new(rules.height(), rules.overflow()).ok();
    }
    let split = if path.is_dir() { &path } else { path.parent()? };
    Split::ALL.iter().find(|name| split.ends_with(name.to_string()))?;
    Some(Manifest::read(split.parent()?).ok()?.rules)
}

//! What a dataset holds, found by reading and checking all of it.

use std::{collections::HashSet, sync::Mutex};

use rayon::prelude::*;
use serde::Serialize;

use super::{
    Corpus,
    manifest::{Counts, Teacher},
};
use crate::{Progress, Result, game::Rules, text::whole};

#[derive(Serialize)]
pub(crate) struct Survey {
    pub rules: Rules,
    /// `None` for users' own files, which also have no checksums to verify.
    pub teacher: Option<Teacher>,
    /// The agent that played the games, if not the teacher.
    pub player: Option<String>,
    pub counts: Counts,
    pub rows: u64,
    pub games: u64,
    pub files: usize,
    pub bytes: u64,
    /// For each piece, the rows labelled with each action. Under hold, a row counts for the piece that it places.
    pub labels: Vec<Vec<u64>>,
    /// The rows whose highest column has each height, from 0.
    pub heights: Vec<u64>,
}

pub(crate) fn survey(corpus: &Corpus, progress: &dyn Progress) -> Result<Survey> {
    corpus.warn(progress);
    corpus.verify()?;
    let mut paths: Vec<_> = corpus.parts.iter().map(|part| &part.path).collect();
    paths.dedup();
    let total = corpus.parts.iter().map(|part| part.rows).sum();
    let survey = Mutex::new(Survey {
        rules: corpus.rules,
        teacher: corpus.origins[0].teacher.clone(),
        player: corpus.origins[0].player.clone(),
        counts: Counts::from_fn(|split| corpus.rows(split)),
        rows: 0,
        games: 0,
        files: paths.len(),
        bytes: paths.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum(),
        labels: vec![vec![0; corpus.rules.actions()]; 7],
        heights: vec![0; corpus.rules.height() as usize + 1],
    });
    // A user's game may lie in several files, and each of ours lies in one.
    let users_games = Mutex::new(HashSet::<i64>::new());
    corpus.parts.par_iter().try_for_each(|part| {
        let mut games = HashSet::new();
        corpus.stream(part, |batch| {
            games.extend(batch.games.chunk_by(|a, b| a == b).map(|game| game[0]));
            let mut survey = survey.lock().expect("no holder panics");
            survey.rows += batch.rows.len() as u64;
            for (index, row) in batch.rows.iter().enumerate() {
                let placed = corpus.rules.piece_placed(&batch.position(index), row.action);
                survey.labels[placed.unwrap_or(row.piece).index()][row.action.action()] += 1;
                survey.heights[row.board.height() as usize] += 1;
            }
            progress.update("inspect", survey.rows, total, &|| format!("{} rows", whole(total)));
        })?;
        match corpus.origins[part.origin].teacher {
            Some(_) => survey.lock().expect("no holder panics").games += games.len() as u64,
            None => users_games.lock().expect("no holder panics").extend(games),
        }
        Ok::<_, crate::Error>(())
    })?;
    let mut survey = survey.into_inner().expect("no holder panics");
    survey.games += users_games.into_inner().expect("no holder panics").len() as u64;
    Ok(survey)
}

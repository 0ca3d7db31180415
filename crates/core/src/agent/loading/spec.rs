//! The text that names an agent: `SOURCE[,key=value...]`.

use std::{fmt::Display, ops::RangeInclusive, path::Path, str::FromStr};

use crate::{
    Result,
    agent::searching::budget::MAX_NODES,
    error::{require, usage},
    game::MAX_PLACEMENTS,
    settings::{self, display_as_flag},
};

const KEYS: &str =
    "depth, shortlist, rerank, top-p, min-p, beam, search, nodes, ms, prior and exploration";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::agent) enum Search {
    Minimax,
    Mcts,
}

display_as_flag!(Search);

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::agent) struct Spec {
    pub source: String,
    pub depth: Option<u32>,
    /// 0 turns off a model's own shortlist.
    pub shortlist: Option<usize>,
    pub rerank: Option<String>,
    pub top_p: Option<f32>,
    pub min_p: Option<f32>,
    pub beam: Option<usize>,
    pub search: Option<Search>,
    pub nodes: Option<u64>,
    pub ms: Option<u64>,
    pub prior: Option<String>,
    pub exploration: Option<f32>,
}

impl Spec {
    pub fn parse(text: &str) -> Result<Self> {
        let (source, mut rest) = split_path(text);
        let mut spec = Self { source: source.trim().into(), ..Self::default() };
        while let Some(options) = rest {
            let (option, _) = split_value(options);
            let (key, _) = option.split_once('=').ok_or_else(|| {
                usage!("{text}: expected key=value, not {option:?}; the keys are {KEYS}")
            })?;
            let tail = options[key.len() + 1..].trim_start();
            let key = key.trim().to_lowercase().replace('_', "-");
            let split = if key == "rerank" || key == "prior" { split_path } else { split_value };
            let value;
            (value, rest) = split(tail);
            spec.set(&key, value.trim()).map_err(|cause| usage!("{text}: {cause}"))?;
        }
        spec.check().map_err(|cause| usage!("{text}: {cause}"))?;
        Ok(spec)
    }

    /// Refuses keys that would do nothing together.
    fn check(&self) -> Result<()> {
        require!(self.top_p.is_none() || self.min_p.is_none(), "give top-p or min-p, not both");
        require!(
            self.search.is_some() || (self.nodes.is_none() && self.ms.is_none()),
            "nodes and ms need search=minimax or search=mcts"
        );
        require!(
            self.search.is_none() || (self.depth.is_none() && self.beam.is_none()),
            "a search goes as deep as nodes or ms allow, so it takes no depth or beam"
        );
        require!(
            self.search == Some(Search::Mcts)
                || (self.prior.is_none() && self.exploration.is_none()),
            "prior and exploration need search=mcts"
        );
        Ok(())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let repeated = match key {
            "depth" => self.depth.replace(count(key, value, 0..=2)?).is_some(),
            "shortlist" => {
                self.shortlist.replace(count(key, value, 0..=2 * MAX_PLACEMENTS)?).is_some()
            }
            "rerank" => self.rerank.replace(value.into()).is_some(),
            "top-p" => self.top_p.replace(share(key, value, 1e-6..=1.0)?).is_some(),
            "min-p" => self.min_p.replace(share(key, value, 0.0..=1.0)?).is_some(),
            "beam" => self.beam.replace(count(key, value, 1..=10_000)?).is_some(),
            "search" => {
                let search = settings::named(value);
                let search =
                    search.map_err(|_| usage!("search must be minimax or mcts, not {value:?}"))?;
                self.search.replace(search).is_some()
            }
            "nodes" => self.nodes.replace(count(key, value, 1..=MAX_NODES)?).is_some(),
            "ms" => self.ms.replace(count(key, value, 1..=60_000)?).is_some(),
            "prior" => self.prior.replace(value.into()).is_some(),
            "exploration" => self.exploration.replace(number(key, value, 0.0..=100.0)?).is_some(),
            _ => return Err(usage!("there is no key {key:?}; the keys are {KEYS}")),
        };
        require!(!repeated, "{key} is given twice");
        Ok(())
    }

    /// The options that name no file, in one spelling, each after a comma.
    pub fn options(&self) -> String {
        fn option(key: &str, value: Option<impl Display>) -> String {
            value.map_or(String::new(), |value| format!(",{key}={value}"))
        }
        [
            option("depth", self.depth.filter(|&depth| depth > 0)),
            option("shortlist", self.shortlist),
            option("top-p", self.top_p),
            option("min-p", self.min_p),
            option("beam", self.beam),
            option("search", self.search),
            option("nodes", self.nodes),
            option("ms", self.ms),
            option("exploration", self.exploration),
        ]
        .concat()
    }

    pub fn is_hybrid(&self) -> bool {
        self.rerank.is_some() || self.top_p.is_some() || self.min_p.is_some()
    }
}

/// `text` up to its first comma, and the rest if there is one.
fn split_value(text: &str) -> (&str, Option<&str>) {
    text.split_once(',').map_or((text, None), |(value, rest)| (value, Some(rest)))
}

/// The same for a path, which may hold commas: it is the longest start that exists.
fn split_path(text: &str) -> (&str, Option<&str>) {
    let ends = text.match_indices(',').map(|(at, _)| at).chain([text.len()]).take(32);
    match ends.filter(|&end| Path::new(&text[..end]).exists()).last() {
        Some(end) => (&text[..end], text[end..].strip_prefix(',')),
        None => split_value(text),
    }
}

fn count<T: FromStr + PartialOrd + Display>(
    key: &str,
    value: &str,
    range: RangeInclusive<T>,
) -> Result<T> {
    number(key, &settings::count(value).map_or(value.into(), |count| count.to_string()), range)
}

fn share(key: &str, value: &str, range: RangeInclusive<f32>) -> Result<f32> {
    number(key, &settings::fraction(value).map_or(value.into(), |share| share.to_string()), range)
}

fn number<T: FromStr + PartialOrd + Display>(
    key: &str,
    value: &str,
    range: RangeInclusive<T>,
) -> Result<T> {
    let number = value.parse().ok().filter(|number| range.contains(number));
    let (least, most) = range.into_inner();
    number.ok_or_else(|| usage!("{key} must be a number from {least} to {most}, not {value:?}"))
}

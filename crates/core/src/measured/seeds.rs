//! `eval` over several seeds, each kept in a folder as it ends.

use serde::Serialize;
use serde_json::json;

use super::MeasurementCache;
use crate::{
    Destination, Result, Shard,
    agent::Player,
    evaluate::Measurement,
    store::{self, Claim, Format, Output},
};

const RESULTS: Format = Format { name: "minolab-evaluation", version: 1 };
const RESULTS_FILE: &str = "results.json";
const MEASUREMENTS: &str = "measurements";

/// Agents, each to be measured on the same seeds.
pub(crate) struct Evaluation<'a> {
    pub players: &'a [Player],
    /// Its seed is the first.
    pub cache: MeasurementCache<'a>,
    pub seeds: usize,
}

impl<'a> Evaluation<'a> {
    /// Any agents and seeds may share a folder.
    fn claim(&self) -> Result<Claim> {
        let MeasurementCache { rules, settings, .. } = self.cache;
        let adversary = settings.adversary.as_deref().map(Player::load).transpose()?;
        let adversary = adversary.map(|judge| judge.fingerprint);
        let identity =
            json!({ "rules": rules, "eval": store::to_json(settings), "adversary": adversary });
        Ok(Claim::new("eval", &identity, &[MEASUREMENTS, RESULTS_FILE])
            .writing_inside([format!("{MEASUREMENTS}/agent-*-seed-#.json")])
            .reading(self.players.iter().flat_map(|player| player.files.clone()).collect()))
    }

    /// Each agent with each of its seeds, in the order that shards count them.
    fn parts(&self) -> impl Iterator<Item = (&Player, MeasurementCache<'a>)> {
        let seeds = (0..self.seeds as u64).map(|offset| self.cache.seed.wrapping_add(offset));
        let caches = seeds.map(|seed| MeasurementCache { seed, ..self.cache });
        self.players.iter().flat_map(move |player| caches.clone().map(move |cache| (player, cache)))
    }

    /// Takes the measurements that are missing, and hands `conclude` each agent's. If they are `kept` in a
    /// folder, it takes only its shard's, leaves out those that other shards have yet to take, and saves
    /// what `conclude` returns beside them.
    pub fn run<T: Serialize>(
        &self,
        kept: Option<(Destination, Shard)>,
        conclude: impl FnOnce(Vec<Vec<Measurement>>) -> Result<T>,
    ) -> Result<T> {
        let by_agent = |all: Vec<Option<Measurement>>| {
            all.chunks(self.seeds).map(|own| own.iter().flatten().cloned().collect()).collect()
        };
        let Some((out, shard)) = kept else {
            let take = |(player, cache): (&Player, MeasurementCache)| cache.take(player).map(Some);
            return conclude(by_agent(self.parts().map(take).collect::<Result<_>>()?));
        };
        let output = Output::claim(&out, &self.claim()?, shard)?;
        // A file is named after the agent's weights, so it is never taken for another's.
        let file = |player: &Player, cache: MeasurementCache| {
            let digest = &store::checksum(player.fingerprint.as_bytes())[..16];
            output.join(format!("{MEASUREMENTS}/agent-{digest}-seed-{}.json", cache.seed))
        };
        for (player, cache) in shard.owned(self.parts()) {
            cache.measure(&file(player, cache), player)?;
        }
        let _turn = output.turn()?;
        let all = self.parts().map(|(player, cache)| cache.kept(&file(player, cache), player));
        let results = conclude(by_agent(all.collect::<Result<_>>()?))?;
        store::write_json(&output.join(RESULTS_FILE), RESULTS, &results).map(|()| results)
    }
}

//! `eval` over several seeds, each kept in a folder as it ends.

use serde::Serialize;
use serde_json::json;

use super::Gauge;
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
    players: &'a [Player],
    /// Its seed is the first.
    gauge: Gauge<'a>,
    seeds: usize,
    /// The folder that keeps the measurements, and this process's share of them.
    kept: Option<(Output, Shard)>,
}

impl<'a> Evaluation<'a> {
    pub fn new(players: &'a [Player], gauge: Gauge<'a>, seeds: usize) -> Self {
        Self { players, gauge, seeds, kept: None }
    }

    /// Keeps each measurement in `out`, and takes only those that `shard` owns. Any agents and seeds may
    /// share a folder.
    pub fn kept_in(self, out: &Destination, shard: Shard) -> Result<Self> {
        let Gauge { rules, settings, .. } = self.gauge;
        let adversary = settings.adversary.as_deref().map(Player::load).transpose()?;
        let adversary = adversary.map(|judge| judge.fingerprint);
        let identity =
            json!({ "rules": rules, "eval": store::to_json(settings), "adversary": adversary });
        let claim = Claim::new("eval", &identity, &[MEASUREMENTS, RESULTS_FILE])
            .writing_inside([format!("{MEASUREMENTS}/agent-*-seed-#.json")])
            .reading(self.players.iter().flat_map(|player| player.files.clone()).collect());
        Ok(Self { kept: Some((Output::claim(out, &claim, shard)?, shard)), ..self })
    }

    /// Each agent and the gauge for each of its seeds, in the order that shards count them.
    fn parts(&self) -> impl Iterator<Item = (&Player, Gauge<'a>)> {
        let seeds = (0..self.seeds as u64).map(|offset| self.gauge.seed.wrapping_add(offset));
        let gauges = seeds.map(|seed| Gauge { seed, ..self.gauge });
        self.players.iter().flat_map(move |player| gauges.clone().map(move |gauge| (player, gauge)))
    }

    /// Takes the measurements that are missing, and hands `conclude` each agent's. Those that other
    /// shards have yet to take are left out. What it returns is saved beside them.
    pub fn run<T: Serialize>(
        &self,
        conclude: impl FnOnce(Vec<Vec<Measurement>>) -> Result<T>,
    ) -> Result<T> {
        let by_agent = |all: Vec<Option<Measurement>>| {
            all.chunks(self.seeds).map(|own| own.iter().flatten().cloned().collect()).collect()
        };
        let Some((output, shard)) = &self.kept else {
            let take = |(player, gauge): (&Player, Gauge)| gauge.take(player).map(Some);
            return conclude(by_agent(self.parts().map(take).collect::<Result<_>>()?));
        };
        // A file is named after the agent's weights, so it is never taken for another's.
        let file = |player: &Player, gauge: Gauge| {
            let digest = &store::checksum(player.fingerprint.as_bytes())[..16];
            output.join(format!("{MEASUREMENTS}/agent-{digest}-seed-{}.json", gauge.seed))
        };
        for (_, (player, gauge)) in self.parts().enumerate().filter(|(at, _)| shard.owns(*at)) {
            gauge.measure(&file(player, gauge), player)?;
        }
        let _turn = output.turn()?;
        let all = self.parts().map(|(player, gauge)| gauge.kept(&file(player, gauge), player));
        let results = conclude(by_agent(all.collect::<Result<_>>()?))?;
        store::write_json(&output.join(RESULTS_FILE), RESULTS, &results).map(|()| results)
    }
}

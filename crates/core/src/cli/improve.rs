//! `minolab improve`.

use std::path::PathBuf;

use clap::{ArgMatches, parser::ValueSource};
use serde::Deserialize;

use super::{
    console::Console,
    flags::{DeviceFlag, DtypeFlag, OutFlags, SeedFlag, refuse_idle, typed_over},
    train::describe,
};
use crate::{
    Progress, Result,
    agent::Source,
    dataset::Corpus,
    game::RuleChoices,
    learn::{ImproveSettings, Learner, PRESET_SETTINGS, Presets, improve, improve_with_a_preset},
    text::optional,
};

/// Train a network by self-play, for lines or for points, with no teacher to limit it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab improve --height 10 --backups 10M --out runs/risk\n  minolab improve --height 20 --keep-shortlist --out runs/tall\n  minolab improve --height 10 --preset gpu --backups 200M --out runs/long\n  minolab improve --method q-learning --height 10 --backups 2M --out runs/q\n  minolab improve --objective points --dealer bag --hold --out runs/points"
)]
pub(super) struct Args {
    /// Start games from this dataset's boards
    #[arg(long, value_name = "DIR", num_args = 1..)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    out: OutFlags,
    /// Settings to start from; other flags override them [default: that of the run in --out; else
    /// gpu on a GPU, if the run is long enough and sets neither --boards nor its gradient steps]
    #[arg(long, value_enum, ignore_case = true, help_heading = "Gradient steps")]
    preset: Option<Preset>,
    #[command(flatten)]
    settings: ImproveSettings,
    #[command(flatten)]
    rules: RuleChoices,
    #[command(flatten)]
    seed: SeedFlag,
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    dtype: DtypeFlag,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Preset {
    /// The defaults shown here, which get the most from each backup
    Cpu,
    /// 1,024 backups a step, which fill a card
    Gpu,
}

impl Args {
    pub fn run(self, matches: &ArgMatches, console: &Console) -> Result<()> {
        let method = self.settings.learner();
        refuse_idle(matches, method.idle_settings(), &format!("--method {method}"))?;
        let rules = match self.settings.earlier()? {
            Some(model) => self.rules.over(model.blueprint.rules)?,
            None if self.data.is_empty() => {
                let made_for = self.settings.autopsies()?.first().map(|cases| cases.rules);
                self.rules.over(made_for.unwrap_or_default())?
            }
            None => self.rules.over(Corpus::open(&self.data, self.rules.of_board())?.rules)?,
        };
        refuse_idle(
            matches,
            ImproveSettings::idle_under(rules),
            &format!("--objective {}", rules.objective()),
        )?;
        let usual = ImproveSettings::for_rules(rules);
        let settings = &if rules.scoring().is_some() {
            typed_over(&usual, &self.settings, matches)?
        } else {
            self.settings
        };
        let out = self.out.destination();
        let gpu = || typed_over(&usual.clone().with_large_steps(), settings, matches);
        let asks_for_gpu = matches!(self.preset, Some(Preset::Gpu));
        if asks_for_gpu { gpu()?.resolve(rules) } else { settings.resolve(rules) }?;
        crate::progress::warn(console, Source::load(&settings.heuristic)?.warnings());
        let device = self.device.open(console)?.with_dtype(self.dtype.dtype)?;
        let is_typed = |name: &&str| matches.value_source(name) == Some(ValueSource::CommandLine);
        // The large steps were tuned for value iteration in the classic game, and go badly with a part of the small ones.
        let open = self.preset.is_none() && method == Learner::ValueIteration && rules.is_classic();
        let typed = PRESET_SETTINGS.into_iter().find(is_typed);
        if let Some(name) = typed.filter(|_| open && device.driver.is_some()) {
            let flag = name.replace('_', "-");
            console.note(&format!(
                "with --{flag}, the other settings are the CPU's; --preset gpu fills a card"
            ));
        }
        let (data, seed) = (&self.data, self.seed.seed);
        let trained = if asks_for_gpu || (open && typed.is_none()) {
            let begun = ImproveSettings::deserialize(&out.earlier_defaults()["improve"]).ok();
            let presets = Presets {
                cpu: (!asks_for_gpu).then(|| settings.clone()),
                gpu: gpu()?,
                begun: begun.map(|begun| typed_over(&begun, settings, matches)).transpose()?,
            };
            improve_with_a_preset(data, &presets, rules, seed, &device, &out, console)?
        } else {
            improve(data, settings, rules, seed, &device, &out, console)?
        };
        console.result(&trained, || {
            let aim = rules.objective();
            let mean = optional(trained.best.get(&format!("estimated_{aim}")).and_then(|mean| mean.as_f64()));
            let unit = aim.unit();
            format!("{}A rough estimate, which also chose it, is {mean} {unit} ({rules}). Use `minolab eval` for a fair one.", describe(&trained, &self.out.out))
        })
    }
}

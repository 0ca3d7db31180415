//! The settings of `run`: presets, and TOML files that override them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Result,
    dataset::GenerateSettings,
    error::{failure, usage},
    evaluate::EvalSettings,
    game::{Dealer, Objective, Overflow, PointsTable, RuleChoices, Rules},
    learn::{ImproveSettings, PLAIN_ARCH, TrainSettings},
    network::{FirstWeights, Model},
    settings::{display_as_flag, is_default, within},
    store,
    tune::TuneSettings,
};

const VERSION: u64 = 1;
/// The key that marks a saved file whose `replicas`, `boards` and `burn_in` were all asked for.
/// Version 0.1.0 saved its defaults for them, and they now ask for splitting.
const ESTIMATOR: &str = "estimator";
/// The keys that a saved file leaves out for the classic game.
const RULE_KEYS: [&str; 6] = ["dealer", "preview", "hold", "objective", "points", "pieces"];
/// As `improve.heuristic`, this names the run's own heuristic.
pub(super) const EVOLVED: &str = "evolved";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Preset {
    /// 10×10, in minutes
    Quick,
    /// 10×20, with larger budgets
    Full,
}

display_as_flag!(Preset);

impl Preset {
    fn text(self) -> &'static str {
        match self {
            Self::Quick => include_str!("quick.toml"),
            Self::Full => include_str!("full.toml"),
        }
    }

    /// What it changes in a game for points.
    fn for_points(self) -> &'static str {
        match self {
            Self::Quick => include_str!("quick-points.toml"),
            Self::Full => include_str!("full-points.toml"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Config {
    version: u64,
    pub preset: Preset,
    pub seed: u64,
    pub height: u32,
    pub overflow: Overflow,
    #[serde(default, skip_serializing_if = "is_default")]
    pub dealer: Dealer,
    #[serde(default, skip_serializing_if = "is_default")]
    pub preview: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub objective: Objective,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<PointsTable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pieces: Option<u64>,
    /// The hybrid's top-p.
    pub top_p: f32,
    /// Other values of top-p, measured roughly for the report.
    pub top_p_sweep: Vec<f32>,
    pub tune: TuneSettings,
    pub generate: GenerateSettings,
    pub train: TrainSettings,
    pub improve: ImproveSettings,
    pub eval: EvalSettings,
}

impl Config {
    /// The file at `path`, if any, over its preset. `preset` overrides the one that the file names,
    /// and the `given` rules override its own.
    /// If it is to resume a run, `begun` says where that run's defaults differed from today's.
    pub fn load(
        preset: Option<Preset>,
        path: Option<&Path>,
        given: RuleChoices,
        begun: Option<&Value>,
    ) -> Result<Self> {
        let text =
            path.map(|path| store::read_text(path, 1 << 20)).transpose()?.unwrap_or_default();
        Self::parse_with(preset, &text, given, begun).map_err(|cause| {
            usage!("{}: {cause}", path.unwrap_or(Path::new("the preset")).display())
        })
    }

    #[cfg(test)]
    pub fn parse(preset: Option<Preset>, text: &str) -> Result<Self, String> {
        Self::parse_with(preset, text, RuleChoices::default(), Some(&Value::Null))
    }

    fn parse_with(
        preset: Option<Preset>,
        text: &str,
        given: RuleChoices,
        begun: Option<&Value>,
    ) -> Result<Self, String> {
        let read = |text| {
            toml::from_str::<Value>(text).map_err(|cause| cause.to_string().trim_end().to_owned())
        };
        let mut file = read(text)?;
        let is_marked = file.as_object_mut().and_then(|keys| keys.remove(ESTIMATOR)).is_some();
        if file["version"].as_u64().is_some_and(|version| version > VERSION) {
            return Err(format!(
                "it has format version {}, and this minolab reads up to {VERSION}; upgrade minolab",
                file["version"]
            ));
        }
        let named = file["preset"].as_str().map(|name| {
            clap::ValueEnum::from_str(name, true)
                .map_err(|_| format!("there is no preset {name:?}; use quick or full"))
        });
        let preset = preset.or(named.transpose()?).unwrap_or(Preset::Quick);
        let mut config = Self {
            version: VERSION,
            preset,
            seed: 0,
            height: 10,
            overflow: Overflow::FitFirst,
            dealer: Dealer::Uniform,
            preview: 0,
            hold: false,
            objective: Objective::Lines,
            points: None,
            pieces: None,
            top_p: 0.99,
            top_p_sweep: Vec::new(),
            tune: Default::default(),
            generate: Default::default(),
            train: Default::default(),
            improve: Default::default(),
            eval: Default::default(),
        };
        // A file that `run` saved has every key, and replays with the defaults of its day.
        let saved = file.get("version").and(file["train"].get("memory_limit")).is_some();
        // The objective decides what the rest of the file is set over.
        let mut ruled = config.clone();
        let mut rule_keys = file.clone();
        rule_keys
            .as_object_mut()
            .into_iter()
            .for_each(|keys| keys.retain(|key, _| RULE_KEYS.contains(&&*key.to_lowercase())));
        ruled.apply(&mut Vec::new(), &rule_keys)?;
        let rules =
            ruled.rules().and_then(|rules| given.over(rules)).map_err(|cause| cause.to_string())?;
        let mut defaults =
            read(if rules.scoring().is_some() { preset.for_points() } else { preset.text() })?;
        (config.tune, config.improve) =
            (TuneSettings::for_rules(rules), ImproveSettings::for_rules(rules));
        let of_its_day = (saved && file["train"]["init"].is_null()).then(|| {
            store::migrations::defaults("run", &json!({ "preset": preset, "train": file["train"] }))
        });
        if let Some(patch) = of_its_day.as_ref().or(begun) {
            merge(&mut defaults, patch);
        }
        config.apply(&mut Vec::new(), &defaults)?;
        let preset_arch = config.train.arch.take().filter(|_| !saved);
        config.apply(&mut Vec::new(), &file)?;
        (config.dealer, config.preview, config.hold) =
            (rules.dealer(), rules.preview(), rules.has_hold());
        let RuleChoices { points, pieces, .. } = rules.into();
        (config.objective, config.points, config.pieces) = (rules.objective(), points, pieces);
        config.height = given.height.unwrap_or(config.height);
        config.overflow = given.overflow.unwrap_or(config.overflow);
        // A file that says anything of the network does not get the preset's.
        if let TrainSettings { arch: None, input: None, head: None, from: None, .. } = config.train
        {
            config.train.arch = preset_arch;
        }
        if saved && !is_marked {
            config.eval = config.eval.migrated();
            // The presets of version 0.1.0 set these.
            config.eval.burn_in.take_if(|steps| (preset, *steps) == (Preset::Quick, 150));
            config.eval.boards.take_if(|boards| (preset, *boards) == (Preset::Full, 7));
        }
        // A run from before gradients were clipped saves He's weights, whatever its network.
        if begun.is_none() && !(saved && config.train.recipe.clip_norm == Some(0.0)) {
            config.refuse_idle_init().map_err(|cause| cause.to_string())?;
        }
        config.train.recipe = config.train.recipe.spelt_out();
        Ok(Self { preset, ..config })
    }

    /// Sets the key at `path`, or each key of the table there. Going key by key lets errors name theirs.
    fn apply(&mut self, path: &mut Vec<String>, value: &Value) -> Result<(), String> {
        let mut whole = self.with_every_key();
        let slot = path.iter().fold(&mut whole, |table, key| &mut table[key]);
        if let (Some(known), Some(given)) = (slot.as_object(), value.as_object()) {
            let mut seen = Vec::new();
            for (key, value) in given {
                path.push(key.to_lowercase().replace('-', "_"));
                if !known.contains_key(&path[path.len() - 1]) {
                    return Err(format!(
                        "there is no key {}; the keys there are {}",
                        path.join("."),
                        known.keys().cloned().collect::<Vec<_>>().join(", ")
                    ));
                }
                if seen.contains(path) {
                    return Err(format!("{} is given twice", path.join(".")));
                }
                seen.push(path.clone());
                self.apply(path, value)?;
                path.pop();
            }
            return Ok(());
        }
        let mut set = |value: &Value| {
            *path.iter().fold(&mut whole, |table, key| &mut table[key]) = value.clone();
            Self::deserialize(&whole)
        };
        let read = set(value).or_else(|cause| {
            spellings(value).iter().find_map(|value| set(value).ok()).ok_or(cause)
        });
        // JSON turns NaN and infinity into null, which would mean the default.
        let not_finite = || format!("{} must be a finite number", path.join("."));
        let has_null = |value: &Value| {
            value.is_null()
                || value.as_array().is_some_and(|items| items.iter().any(Value::is_null))
        };
        if has_null(value) {
            return Err(not_finite());
        }
        *self = read.map_err(|cause| format!("{} cannot be {value}: {cause}", path.join(".")))?;
        if has_null(path.iter().fold(&self.with_every_key(), |table, key| &table[key])) {
            return Err(not_finite());
        }
        Ok(())
    }

    /// Itself as JSON, with the keys that a saved file may leave out.
    fn with_every_key(&self) -> Value {
        let mut whole = store::to_json(self);
        let Self { dealer, preview, hold, objective, points, pieces, .. } = self;
        let values = [
            json!(dealer),
            json!(preview),
            json!(hold),
            json!(objective),
            json!(points),
            json!(pieces),
        ];
        RULE_KEYS.into_iter().zip(values).for_each(|(key, value)| whole[key] = value);
        whole["improve"]["loss_cost"] = store::to_json(&self.improve.loss_cost);
        whole
    }

    /// The settings of the `train` stage.
    pub fn training(&self) -> TrainSettings {
        let mut train = self.train.clone();
        if train.from.is_none() {
            train.arch = train.arch.or(PLAIN_ARCH.parse().ok());
        }
        train
    }

    /// Its identity, to be compared with the `earlier` one. The size of splitting's population is left
    /// out of that comparison: a measurement that was taken with another is taken again.
    pub fn identity_after(&self, earlier: &Value) -> Value {
        let mut own = store::to_json(self);
        for key in ["replicas", "boards", "burn_in"] {
            own["eval"][key] = earlier["eval"][key].clone();
        }
        own
    }

    /// The `earlier` identity of a run, if it is this one's.
    pub fn as_stored<'a>(&self, earlier: &'a Value) -> Option<&'a Value> {
        let own = self.identity_after(earlier);
        store::check_identity(Path::new(""), earlier, &own).is_ok().then_some(earlier)
    }

    pub fn rules(&self) -> Result<Rules> {
        let Self { dealer, preview, hold, objective, points, pieces, .. } = *self;
        let objective = Some(objective).filter(|&objective| objective == Objective::Points);
        let (dealer, preview, hold) = (Some(dealer), Some(preview), Some(hold));
        RuleChoices { dealer, preview, hold, objective, points, pieces, ..RuleChoices::default() }
            .over(Rules::new(self.height, self.overflow)?)
    }

    /// The models, the autopsies and the heuristic that it names, if those are files.
    pub fn files_read(&self) -> Vec<PathBuf> {
        let names =
            self.train.from.iter().chain(&self.improve.from).chain([&self.improve.heuristic]);
        let autopsies = self.improve.autopsies().into_iter().flatten().map(|cases| cases.file);
        names.map(|name| Model::locate(name.as_ref())).chain(autopsies).collect()
    }

    /// Checks every stage's settings, so that none fails after an earlier one has taken minutes.
    pub fn check(&self) -> Result<()> {
        let rules = self.rules()?;
        [self.top_p]
            .iter()
            .chain(&self.top_p_sweep)
            .try_for_each(|&p| within("top_p", p, 1e-6..=1.0))?;
        let heuristic = if self.improve.heuristic == EVOLVED {
            "tuned".into()
        } else {
            self.improve.heuristic.clone()
        };
        let stages = [
            ("tune", self.tune.check(rules)),
            ("generate", self.generate.check()),
            ("train", self.training().resolve(rules).map(drop)),
            (
                "improve",
                ImproveSettings { heuristic, ..self.improve.clone() }.resolve(rules).map(drop),
            ),
            ("eval", self.eval.check_for(rules)),
        ];
        stages.into_iter().try_for_each(|(section, checked)| {
            checked.map_err(|cause| usage!("in [{section}]: {cause}"))
        })
    }

    /// Refuses He's first weights for a network that would not start from them.
    fn refuse_idle_init(&self) -> Result<()> {
        match (
            self.train.recipe.init,
            self.rules().and_then(|rules| self.training().resolve(rules)),
        ) {
            (Some(FirstWeights::He), Ok((blueprint, _))) => self
                .train
                .refuse_idle_init(&blueprint)
                .map_err(|cause| usage!("in [train]: {cause}")),
            _ => Ok(()),
        }
    }

    pub fn to_toml(&self) -> Result<String> {
        /// TOML has no null; a setting that is not given is left out.
        fn given(value: &mut Value) {
            if let Some(table) = value.as_object_mut() {
                table.retain(|_, value| !value.is_null());
                table.values_mut().for_each(given);
            }
        }
        let mut value = store::to_json(self);
        given(&mut value);
        value[ESTIMATOR] = 2.into();
        toml::to_string(&value)
            .map_err(|cause| failure!("cannot save the settings as TOML: {cause}"))
    }
}

/// Sets in `table` the keys of `patch`, and removes those that are null there.
fn merge(table: &mut Value, patch: &Value) {
    for (key, value) in patch.as_object().into_iter().flatten() {
        match value {
            Value::Object(_) => merge(&mut table[key], value),
            Value::Null => drop(table.as_object_mut().map(|keys| keys.remove(key))),
            _ => table[key] = value.clone(),
        }
    }
}

/// What `value` may mean if it is spelt as on the command line: "2M", 1e6, "5%" or "AdamW".
fn spellings(value: &Value) -> Vec<Value> {
    if let Some(items) = value.as_array() {
        let read = |item: &Value| spellings(item).into_iter().next().unwrap_or(item.clone());
        return vec![items.iter().map(read).collect()];
    }
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    let all = [
        crate::settings::bytes(&text).ok().map(Value::from),
        crate::settings::share(&text).ok().map(Value::from),
        text.parse::<PointsTable>().ok().map(|table| json!(table)),
        value.is_string().then(|| text.into()),
    ];
    all.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_settings_replay() {
        for text in [
            "",
            "preset = 'Full'\r\nseed = 7\ntop_p_sweep = ['50%', 0.9]\n[eval]\ngames = 200\n[generate]\nsamples = '2M'\nexplore = '5%'\n[train]\nbatch-size = 1e3\nlr = 0.001\noptimizer = 'SGD'\nclip-norm = 0\ninit = 'He'",
        ] {
            let config = Config::parse(None, text).unwrap();
            config.check().unwrap();
            assert_eq!(
                text.is_empty(),
                (config.height, config.generate.samples, config.train.recipe.batch_size)
                    != (20, 2_000_000, 1000)
            );
            assert_eq!(Config::parse(None, &config.to_toml().unwrap()), Ok(config));
        }
    }

    #[test]
    fn a_file_that_an_older_release_saved_keeps_its_meaning() {
        let saved = Config::parse(None, "").unwrap().to_toml().unwrap();
        let saved = saved.replace("init = \"depth\"", "").replace("clip_norm = 1.0", "");
        let older = Config::parse(None, &saved).unwrap();
        assert_eq!(Config::parse(None, &older.to_toml().unwrap()).as_ref(), Ok(&older));
        assert_eq!(older.training().recipe.clip_norm, Some(0.0));
        assert_eq!(Config::parse(None, "").unwrap().training().recipe.clip_norm, Some(1.0));
    }

    #[test]
    fn an_older_file_with_few_keys_gets_the_preset_of_its_day() {
        let text = "version = 1\n[train]\nmemory_limit = '500M'\noptimizer = 'sgd'";
        let Config { train, generate, .. } = Config::parse(None, text).unwrap();
        assert_eq!((train.lr, train.recipe.epochs, generate.samples), (Some(0.006), 2, 8_000_000));
        assert_eq!((train.recipe.batch_size, train.recipe.clip_norm), (1024, Some(0.0)));
    }

    #[test]
    fn a_saved_file_asks_for_splitting_only_if_its_user_did() {
        let own = Config::parse(None, "[eval]\nreplicas = 16\nboards = 14\nburn_in = 150").unwrap();
        let saved = own.to_toml().unwrap();
        assert_eq!(Config::parse(None, &saved), Ok(own));
        // Version 0.1.0 saved just these values for its quick preset.
        let former = Config::parse(None, &saved.replace("estimator = 2", "")).unwrap();
        assert_eq!(former, Config::parse(None, "").unwrap());
    }

    #[test]
    fn a_full_run_that_was_begun_with_an_mlp_keeps_it() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/v1/full-preset");
        let out = crate::Destination::new(&folder);
        let (earlier, begun) = (out.earlier_settings().unwrap(), out.earlier_defaults());
        let load = |path, begun| {
            Config::load(Some(Preset::Full), path, RuleChoices::default(), begun).unwrap()
        };
        assert!(load(None, None).as_stored(&earlier).is_none());
        let saved = folder.join("config.toml");
        for config in [load(None, Some(&begun)), load(Some(&saved), None)] {
            assert!(config.as_stored(&earlier).is_some());
            assert_eq!(config.training().arch, PLAIN_ARCH.parse().ok());
            assert_eq!(Config::parse(None, &config.to_toml().unwrap()), Ok(config));
        }
    }

    #[test]
    fn a_file_that_describes_a_network_does_not_get_the_presets() {
        for (text, arch) in [
            ("epochs = 2", "columns:32x3"),
            ("input = 'patterns'", "mlp:256x2"),
            ("head = 'afterstate'", "mlp:256x2"),
            ("from = 'policy'", "mlp:64,32"),
            ("arch = 'cnn:8x1'", "cnn:8x1"),
        ] {
            let config = Config::parse(None, &format!("[train]\n{text}")).unwrap();
            let (blueprint, _) = config.training().resolve(config.rules().unwrap()).unwrap();
            assert_eq!(blueprint.arch.to_string(), arch);
            assert_eq!(Config::parse(None, &config.to_toml().unwrap()), Ok(config));
        }
    }

    #[test]
    fn mistakes_name_their_key() {
        for (text, expected) in [
            ("[train]\nepocs = 3", "no key train.epocs; the keys there are arch,"),
            ("[trian]", "no key trian"),
            ("[tune]\npopulation = 'many'", "tune.population cannot be \"many\""),
            ("[train]\nlr = nan", "train.lr must be a finite number"),
            ("[train]\nlr = 1e39", "train.lr must be a finite number"),
            ("[eval]\nseconds = inf", "eval.seconds must be a finite number"),
            ("top_p_sweep = [0.5, nan]", "top_p_sweep must be a finite number"),
            ("[train]\nbatch-size = 8\nbatch_size = 9", "train.batch_size is given twice"),
            ("version = 2", "upgrade minolab"),
        ] {
            let message = Config::parse(None, text).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}

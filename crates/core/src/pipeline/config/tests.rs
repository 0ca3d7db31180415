use std::path::Path;

use super::*;

fn parse(text: &str) -> Result<Config, String> {
    let config = Config::parse(None, text, RuleChoices::default(), &Value::Null)?;
    config.check_new().map_err(|cause| cause.to_string()).map(|()| config)
}

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data").join(name)
}

fn stored_text(name: &str) -> String {
    std::fs::read_to_string(stored(name)).unwrap()
}

#[test]
fn saved_settings_replay() {
    let typed = "preset = 'Full'\r\nseed = 7\ntop_p_sweep = ['50%', 0.9]\n[eval]\ngames = 200\naudit = false\n[generate]\nsamples = '2M'\nexplore = '5%'\n[train]\nbatch-size = 1e3\nlr = 0.001\noptimizer = 'SGD'\nclip-norm = 0\n[improve]\nkeep_shortlist = false";
    let Config { rules, generate, train, improve, top_p_sweep, .. } = parse(typed).unwrap();
    assert_eq!((rules.height(), generate.samples, train.recipe.batch_size), (20, 2_000_000, 1000));
    assert_eq!((improve.keep_shortlist, top_p_sweep), (false, vec![0.5, 0.9]));
    for text in [
        "",
        typed,
        "points = [1, 2, 3, 40]\nhold = true\ntop_p_sweep = []",
        "tune.preset = 'thesis'",
    ] {
        let config = parse(text).unwrap();
        assert_eq!(parse(&config.to_toml().unwrap()), Ok(config));
    }
}

#[test]
fn only_a_file_that_a_release_saved_gets_its_defaults() {
    let older = parse(&stored_text("v1/pipeline/config.toml")).unwrap();
    assert_eq!((older.train.recipe.clip_norm, older.eval.replicas), (0.0, None));
    assert_eq!(parse(&older.to_toml().unwrap()), Ok(older));
    for typed in
        ["[train]\nmemory_limit = '500M'", "[eval]\nreplicas = 16\nboards = 14\nburn_in = 150"]
    {
        assert_eq!(parse(&format!("version = 1\n{typed}")).unwrap(), parse(typed).unwrap());
    }
}

#[test]
fn a_file_that_the_last_release_saved_replays_with_the_keys_that_did_nothing() {
    let config = parse(&stored_text("v2/pipeline/config.toml")).unwrap();
    assert_eq!((config.rules.objective(), config.tune.steps), (Objective::Points, 60));
    assert_eq!(config.train.arch, "mlp:256x2".parse().ok());
    assert_eq!(parse(&config.to_toml().unwrap()), Ok(config));
}

#[test]
fn a_full_run_that_was_begun_with_an_mlp_keeps_it() {
    let out = crate::Destination::new(stored("v1/full-preset"));
    for config in [None, Some(out.path.join("config.toml"))] {
        let options = RunOptions { preset: Some(RunPreset::Full), config };
        let resolve =
            |defaults: &Value| Config::load(&options, RuleChoices::default(), None, defaults);
        let config = out.job(resolve, store::to_json).unwrap();
        assert!(out.holds(&store::to_json(&config)));
        assert_eq!(config.train.arch, "mlp:256x2".parse().ok());
        assert_eq!(parse(&config.to_toml().unwrap()), Ok(config));
    }
}

#[test]
fn a_run_takes_only_the_earlier_defaults_that_it_has() {
    let (folder, typed) =
        (tempfile::tempdir().unwrap(), "preset = 'full'\ntrain.lr = 0.01\ntune.games = 5");
    let mut settings = store::to_json(&parse(typed).unwrap());
    settings["tune"]["fitness"] = "splitting".into();
    let claim = json!({ "format": "minolab-identity", "version": 1, "command": "run", "settings": settings, "writes": [] });
    std::fs::write(folder.path().join("identity.json"), claim.to_string()).unwrap();
    let resolve = |defaults: &Value| {
        Ok(Config::parse(None, typed, RuleChoices::default(), defaults).unwrap())
    };
    let config = crate::Destination::new(folder.path()).job(resolve, store::to_json).unwrap();
    assert_eq!(store::to_json(&config), settings);
}

#[test]
fn a_file_that_describes_a_network_gets_what_train_would_and_not_the_presets() {
    for (text, arch) in [
        ("epochs = 2", "columns:32x3"),
        ("input = 'columns'", "columns:32x2"),
        ("input = 'patterns'", "mlp:256x2"),
        ("head = 'afterstate'", "mlp:256x2"),
        ("from = 'policy'", "mlp:64,32"),
        ("arch = 'cnn:8x1'", "cnn:8x1"),
    ] {
        let config = parse(&format!("[train]\n{text}")).unwrap();
        assert_eq!(config.train.resolve(config.rules).unwrap().0.arch.to_string(), arch);
        assert_eq!(parse(&config.to_toml().unwrap()), Ok(config));
    }
}

#[test]
fn mistakes_name_their_key() {
    let for_points = parse("objective = 'points'").unwrap().to_toml().unwrap();
    for (text, expected) in [
        ("[train]\nepocs = 3", "no key train.epocs; the keys there are arch,"),
        ("[train]\ndata = 'mine'", "no key train.data"),
        ("[trian]", "no key trian"),
        ("train = 3", "train must be a table"),
        ("[tune]\npopulation = 'many'", "tune.population cannot be \"many\""),
        ("[train]\nlabels = 'firm'", "soft"),
        ("[train]\nlr = nan", "train.lr must be a finite number"),
        ("[train]\nlr = 1e39", "--lr must be a number above 0, not inf"),
        ("[eval]\nseconds = inf", "eval.seconds must be a finite number"),
        ("top_p_sweep = [0.5, nan]", "top_p_sweep must be a finite number"),
        ("[train]\nbatch-size = 8\nbatch_size = 9", "train.batch_size is given twice"),
        ("version = 2", "upgrade minolab"),
        (&for_points.replace("\"points\"", "\"lines\""), "are for --objective points"),
        ("objective = 'points'\nimprove.beta = 3", "--beta does nothing with --objective points"),
        ("improve.loss_cost = 3", "--loss-cost does nothing with --objective lines"),
        ("tune = { optimizer = 'cma-es', children = 9 }", "--children does nothing"),
        ("train = { epochs = 3, samples_seen = 9 }", "cannot be used with --epochs"),
    ] {
        let message = parse(text).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

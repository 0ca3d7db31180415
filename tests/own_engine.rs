//! A family that is written in plain Rust, against the public traits alone.

use std::{fs, path::Path};

use minolab::{
    Call, Error, Progress, Result, Setup, Silent,
    agent::Player,
    compare::CompareOptions,
    dataset::GenerateOptions,
    engine::{Batch, Engine, Family, State, Tensor, TensorType, Update, register_family},
    evaluate::{EvalSettings, measure},
    game::{Overflow, Rules},
    learn::{DeviceChoice, ImproveOptions, TrainOptions},
    network::{Dimensions, Evaluator, Head, Model, Sparse},
};

/// One linear layer, whatever width and depth are asked for.
struct Linear;

struct Weights {
    outputs: usize,
    state: State,
    loss: f64,
    /// What it multiplies gradients by. It changes at each step, so a checkpoint must hold it.
    scale: f64,
}

impl Weights {
    fn run<'a>(&self, boards: impl Iterator<Item = &'a [u16]>) -> Vec<f32> {
        let weight =
            |input: u16, output| self.state.parameters[usize::from(input) * self.outputs + output];
        let sums = |on: &'a [u16]| {
            (0..self.outputs).map(move |output| on.iter().map(|&input| weight(input, output)).sum())
        };
        boards.flat_map(sums).collect()
    }
}

impl Evaluator for Weights {
    fn forward(&self, inputs: &Sparse) -> Result<Vec<f32>> {
        Ok(self.run(inputs.rows()))
    }
}

impl Engine for Weights {
    fn step(&mut self, batch: Batch, update: Update) -> Result<()> {
        let mut outputs = self.run(batch.inputs());
        self.loss += batch.differentiate(&mut outputs)?;
        let mut gradient = vec![0.0; self.state.parameters.len()];
        for (on, slopes) in batch.inputs().zip(outputs.chunks(self.outputs)) {
            for &input in on {
                let row = &mut gradient[usize::from(input) * self.outputs..];
                row.iter_mut()
                    .zip(slopes)
                    .for_each(|(sum, slope)| *sum += self.scale as f32 * slope);
            }
        }
        self.scale *= 0.999;
        update.apply(&mut self.state, &gradient, gradient.len());
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        Ok(std::mem::take(&mut self.loss))
    }

    fn state(&self) -> Result<State> {
        let mut state = self.state.clone();
        let scale = Tensor::new(TensorType::F64, vec![], &self.scale.to_le_bytes())?;
        state.tensors.insert("scale".into(), scale);
        Ok(state)
    }
}

impl Family for Linear {
    fn name(&self) -> &'static str {
        "linear"
    }

    fn rate(&self) -> f32 {
        0.05
    }

    fn tensors(&self, size: Dimensions) -> Result<Vec<(String, Vec<usize>)>> {
        Ok(vec![("weight".into(), vec![size.inputs, size.outputs])])
    }

    fn first_parameters(&self, size: Dimensions, _: u64) -> Result<Vec<f32>> {
        Ok(vec![0.0; size.inputs * size.outputs])
    }

    fn evaluator(&self, size: Dimensions, parameters: &[f32]) -> Box<dyn Evaluator> {
        Box::new(Weights {
            outputs: size.outputs,
            state: State::new(parameters.into()),
            loss: 0.0,
            scale: 1.0,
        })
    }

    fn engine(&self, size: Dimensions, state: State) -> Result<Box<dyn Engine>> {
        let saved = state.tensors.get("scale").and_then(|scale| scale.bytes().try_into().ok());
        let scale = saved.map_or(1.0, f64::from_le_bytes);
        Ok(Box::new(Weights { outputs: size.outputs, state, loss: 0.0, scale }))
    }
}

/// Cancels its call part of the way through.
struct Stopper(Call);

impl Progress for Stopper {
    fn update(&self, _: &str, done: u64, _: u64, _: &dyn Fn() -> String) {
        if done >= 50 {
            self.0.cancel();
        }
    }
}

fn lines(player: &Player, rules: Rules) -> f64 {
    let mut settings = EvalSettings::default();
    settings.games = Some(300);
    measure(&**player, "", rules, &settings, 0, &Silent).unwrap().mean_lines.unwrap()
}

#[test]
fn a_family_with_its_own_engine_trains_resumes_plays_and_is_swept() {
    register_family(Linear).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (rules, path) =
        (Rules::new(6, Overflow::FitFirst).unwrap(), |name| folder.path().join(name));
    let at = |name| {
        let mut setup = Setup::new(path(name));
        (setup.rules, setup.devices) = (rules.into(), vec![DeviceChoice::Cpu]);
        setup
    };
    let mut labelling = GenerateOptions::default();
    labelling.samples = Some(8000);
    minolab::generate(&labelling, &at("data"), &Silent).unwrap();

    let mut options = TrainOptions::default();
    (options.arch, options.head) = ("linear:1".parse().ok(), Some(Head::Afterstate));
    (options.data, options.recipe.epochs, options.recipe.batch_size) =
        (vec![path("data")], Some(1), Some(64));
    let train = |out, progress: &dyn Progress| minolab::train(&options, &at(out), progress);
    let whole = train("whole", &Silent).unwrap();
    assert!(whole.validation_agreement > Some(0.5) && whole.engine.is_none(), "{whole:?}");
    let stopper = Stopper(Call::new());
    assert!(matches!(stopper.0.run(|| train("resumed", &stopper)), Err(Error::Interrupted)));
    assert!(train("resumed", &Silent).unwrap().resumed_from_step >= Some(50));
    let file = |run: &Path| fs::read(run.join("model.safetensors")).unwrap();
    assert!(file(&path("whole")) == file(&path("resumed")));
    assert_eq!(Model::read(&path("whole")).unwrap().dimensions().outputs, 1);

    let load = |run| Player::load(path(run).to_str().unwrap()).unwrap();
    assert!(lines(&load("whole"), rules) > 10.0);

    let mut self_play = ImproveOptions::default();
    (self_play.arch, self_play.backups, self_play.reviews) =
        (options.arch.clone(), Some(20_000), Some(1));
    minolab::improve(&self_play, &at("risk"), &Silent).unwrap();
    assert!(lines(&load("risk"), rules) > 10.0 * lines(&Player::load("random").unwrap(), rules));

    let mut sweep = CompareOptions::default();
    (sweep.data, sweep.arch) = (vec![path("data")], Some(vec!["linear:1".into(), "mlp:8".into()]));
    (sweep.seeds, sweep.train.epochs, sweep.eval.games) = (Some(1), Some(1), Some(20));
    let compared = minolab::compare(&sweep, &at("sweep"), &Silent).unwrap();
    assert_eq!(compared.failures().next(), None);
    assert!(fs::read_to_string(compared.report()).unwrap().contains("linear:1x1"));
}

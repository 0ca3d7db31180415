//! A family that is written in plain Rust, against the public traits alone.

use std::{fs, path::Path};

use minolab::{
    Call, Destination, Error, Progress, Result, Shard, Silent,
    agent::Player,
    compare::{CompareSettings, compare},
    dataset::{GenerateSettings, generate},
    engine::{Batch, Engine, Family, State, Update, register_family},
    evaluate::{EvalSettings, measure},
    game::{Overflow, Rules},
    learn::{self, Device, ImproveSettings, TrainSettings},
    network::{Dimensions, Evaluator, Head, Model, Sparse},
};

/// One linear layer, whatever width and depth are asked for.
struct Linear;

struct Weights {
    outputs: usize,
    state: State,
    loss: f64,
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
                row.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope);
            }
        }
        update.apply(&mut self.state, &gradient, gradient.len());
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        Ok(std::mem::take(&mut self.loss))
    }

    fn state(&self) -> Result<State> {
        Ok(self.state.clone())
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
        Box::new(Weights { outputs: size.outputs, state: State::new(parameters.into()), loss: 0.0 })
    }

    fn engine(&self, size: Dimensions, state: State) -> Result<Box<dyn Engine>> {
        Ok(Box::new(Weights { outputs: size.outputs, state, loss: 0.0 }))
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
    let at = |name: &str| Destination::new(folder.path().join(name));
    let (rules, data, cpu) =
        (Rules::new(6, Overflow::FitFirst).unwrap(), [at("data").path], Device::cpu());
    let mut labelling = GenerateSettings::default();
    labelling.samples = 8000;
    let teacher = Player::load("tuned").unwrap();
    generate(&teacher, &labelling, rules, 0, &at("data"), Shard::WHOLE, &Silent).unwrap();

    let mut settings = TrainSettings::default();
    (settings.arch, settings.head) = ("linear:1".parse().ok(), Some(Head::Afterstate));
    (settings.recipe.epochs, settings.recipe.batch_size) = (1, 64);
    let train = |out, progress: &dyn Progress| {
        learn::train(&data, &settings, None, 0, &cpu, &at(out), progress)
    };
    let whole = train("whole", &Silent).unwrap();
    assert!(whole.validation_agreement > Some(0.5) && whole.engine.is_none(), "{whole:?}");
    let stopper = Stopper(Call::new());
    assert!(matches!(stopper.0.run(|| train("resumed", &stopper)), Err(Error::Interrupted)));
    assert!(train("resumed", &Silent).unwrap().resumed_from_step >= Some(50));
    let file = |run: &Path| fs::read(run.join("model.safetensors")).unwrap();
    assert!(file(&at("whole").path) == file(&at("resumed").path));
    assert_eq!(Model::read(&at("whole").path).unwrap().dimensions().outputs, 1);

    let load = |run| Player::load(at(run).path.to_str().unwrap()).unwrap();
    assert!(lines(&load("whole"), rules) > 10.0);

    let mut self_play = ImproveSettings::default();
    (self_play.arch, self_play.backups, self_play.reviews) = (settings.arch.clone(), 20_000, 1);
    learn::improve(&[], &self_play, rules, 0, &cpu, &at("risk"), &Silent).unwrap();
    assert!(lines(&load("risk"), rules) > 10.0 * lines(&Player::load("random").unwrap(), rules));

    let mut sweep = CompareSettings::default();
    sweep.arch = vec!["linear:1".into(), "mlp:8".into()];
    (sweep.seeds, sweep.train.epochs, sweep.eval.games) = (1, 1, Some(20));
    let compared = compare(&data, &sweep, 0, &cpu, &at("sweep"), &Silent).unwrap();
    assert_eq!(compared.failures().next(), None);
    assert!(fs::read_to_string(compared.report()).unwrap().contains("linear:1x1"));
}

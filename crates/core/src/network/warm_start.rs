//! An earlier model's parameters as the start of training, on another height, more inputs or a
//! larger MLP.

use super::{Architecture, Blueprint, Input, Kind, Model};
use crate::{Result, error::require};

/// Whether `new` is an MLP with room for each layer of `old`, and for copies of its last.
fn can_grow(old: &Architecture, new: &Architecture) -> bool {
    let needed = |layer: usize| old.widths[layer.min(old.widths.len() - 1)];
    [old, new].iter().all(|arch| arch.family_name() == "mlp")
        && new.widths.len() >= old.widths.len()
        && new.widths.iter().enumerate().all(|(layer, &width)| width >= needed(layer))
}

impl Model {
    /// This model's parameters, as a start for `blueprint`. An MLP may change height, or go from
    /// `patterns` to `patterns-rows`, and an `mlp` may gain neurons and layers.
    pub fn parameters_for(&self, blueprint: &Blueprint) -> Result<Vec<f32>> {
        let own = &self.blueprint;
        let gains_inputs = (own.input, blueprint.input) == (Input::Patterns, Input::PatternsRows);
        require!(
            (own.input == blueprint.input || gains_inputs)
                && own.head == blueprint.head
                && (own.arch == blueprint.arch || can_grow(&own.arch, &blueprint.arch))
                && (own.height() == blueprint.height() || !own.arch.is_convolutional()),
            "--from gives {own}, which cannot start {blueprint}; drop the flags that differ, or --from. An mlp may grow wider or deeper, but not shrink"
        );
        let parameters = self.for_inputs(blueprint.input, blueprint.rules.height());
        if own.arch == blueprint.arch {
            return Ok(parameters);
        }
        Ok(grown(
            &Blueprint { arch: own.arch.clone(), ..blueprint.clone() },
            &parameters,
            blueprint,
        ))
    }

    /// Each row of the new board takes the weights of the old row at the same share of the height.
    /// Blocks of inputs that are new start at 0.
    fn for_inputs(&self, input: Input, height: u32) -> Vec<f32> {
        let own = &self.blueprint;
        let mut sources = Vec::new();
        let mut start = 0;
        for (old, new) in own.input.blocks(own.rules.height()).iter().zip(input.blocks(height)) {
            for level in 0..new.levels {
                let first = start + level * old.levels / new.levels * old.stride;
                sources.extend((first as usize..(first + old.stride) as usize).map(Some));
            }
            start += old.levels * old.stride;
        }
        sources.resize(input.width(height), None);
        sources.extend((start as usize..own.inputs()).map(Some));

        let mut parameters = Vec::new();
        for layer in &own.program().layers {
            let weights = &self.parameters[layer.weights.clone()];
            if layer.kind == Kind::Sparse {
                let zeros = vec![0.0; layer.outputs];
                let row = |input: usize| &weights[input * layer.outputs..][..layer.outputs];
                parameters.extend(sources.iter().flat_map(|input| input.map_or(&zeros[..], row)));
            } else {
                parameters.extend(weights);
            }
            parameters.extend(&self.parameters[layer.bias.clone()]);
        }
        parameters
    }
}

/// Parameters for `large` that give the outputs of `small`. New neurons start random, and the old
/// ones ignore them at first. A new layer passes on the last old one, which a second ReLU leaves be.
fn grown(small: &Blueprint, old: &[f32], large: &Blueprint) -> Vec<f32> {
    let mut parameters = Model::random(large.clone(), 0).parameters;
    let (earlier, last_width) = (small.program().layers, small.arch.widths.last().copied());
    for layer in large.program().layers {
        let same = earlier.iter().find(|earlier| earlier.name == layer.name);
        let kept = same.map(|same| same.outputs).or(last_width).unwrap_or(0);
        let rows = parameters[layer.weights].chunks_exact_mut(layer.outputs);
        for (input, row) in rows.enumerate() {
            row[..kept].fill(0.0);
            match same {
                Some(same) if input < same.inputs => {
                    row[..kept].copy_from_slice(&old[same.weights.start + input * kept..][..kept]);
                }
                None if input < kept => row[input] = 1.0,
                _ => {}
            }
        }
        if let Some(same) = same {
            parameters[layer.bias][..same.bias.len()].copy_from_slice(&old[same.bias.clone()]);
        }
    }
    parameters
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        dataset::Synthetic,
        game::{Purpose, Rules},
        network::{Head, on_cpu},
    };

    fn blueprint(arch: &str, head: Head) -> Blueprint {
        Blueprint::new(arch.parse().unwrap(), None, head, Rules::default()).unwrap()
    }

    #[test]
    fn a_grown_mlp_gives_the_same_outputs() {
        let positions =
            Synthetic::positions(Rules::default(), 20, &mut Purpose::Probe.stream(0, 0));
        let outputs = |blueprint: &Blueprint, parameters: &[f32]| {
            on_cpu(blueprint, parameters).forward(&blueprint.encode_positions(&positions)).unwrap()
        };
        for head in [Head::Policy, Head::Risk] {
            let mut small = Model::random(blueprint("mlp:9,5", head), 1);
            // So that no bias is 0.
            small.parameters.iter_mut().for_each(|parameter| *parameter += 0.01);
            let expected = outputs(&small.blueprint, &small.parameters);
            for arch in ["mlp:20,5", "mlp:9,7", "mlp:9,5,5", "mlp:12,8,6,9"] {
                let large = blueprint(arch, head);
                let found = outputs(&large, &small.parameters_for(&large).unwrap());
                assert_eq!(found.len(), expected.len());
                for (found, expected) in found.iter().zip(&expected) {
                    assert!((found - expected).abs() < 1e-4, "{arch}: {found} for {expected}");
                }
            }
        }
    }

    #[test]
    fn a_network_that_gains_the_row_inputs_gives_the_same_outputs() {
        let positions =
            Synthetic::positions(Rules::default(), 20, &mut Purpose::Probe.stream(0, 0));
        let outputs = |blueprint: &Blueprint, parameters: &[f32]| {
            on_cpu(blueprint, parameters).forward(&blueprint.encode_positions(&positions)).unwrap()
        };
        for (old, new) in
            [("mlp:9,5", "mlp:9,5"), ("mlp:9,5", "mlp:12,8"), ("resmlp:9x2", "resmlp:9x2")]
        {
            for head in [Head::Policy, Head::Risk] {
                let old =
                    Model::random(Blueprint { input: Input::Patterns, ..blueprint(old, head) }, 1);
                let new = Blueprint { input: Input::PatternsRows, ..blueprint(new, head) };
                let found = outputs(&new, &old.parameters_for(&new).unwrap());
                let expected = outputs(&old.blueprint, &old.parameters);
                assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4), "{new}");
                assert!(Model::random(new, 0).parameters_for(&old.blueprint).is_err());
            }
        }
    }

    #[test]
    fn only_an_mlp_grows_and_none_shrinks() {
        let pairs = [
            ("mlp:9,5", "mlp:8,6"),
            ("mlp:9,5", "mlp:9"),
            ("mlp:9,5", "mlp:9,5,4"),
            ("mlp:9x2", "resmlp:9x2"),
            ("resmlp:9x2", "resmlp:9x3"),
        ];
        for (old, new) in pairs {
            let old = Model::random(blueprint(old, Head::Policy), 0);
            let error = old.parameters_for(&blueprint(new, Head::Policy)).unwrap_err();
            assert!(error.to_string().contains("cannot start"), "{new}");
        }
    }
}

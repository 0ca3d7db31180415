//! An earlier model's parameters as the start of training, on another height, more inputs or a
//! larger MLP.

use super::{Blueprint, LayerKind, Model, arch::Architecture};
use crate::{Result, error::require};

/// A neuron is spent if its weights in, times its weights out, are under this share of its layer's
/// largest. Weight decay does that to one that is never on.
const SPENT: f32 = 1e-3;

/// Whether `new` is an MLP with room for each layer of `old`, and for copies of its last.
fn can_grow(old: &Architecture, new: &Architecture) -> bool {
    let needed = |layer: usize| old.widths[layer.min(old.widths.len() - 1)];
    [old, new].iter().all(|arch| arch.family_name() == "mlp")
        && new.widths.len() >= old.widths.len()
        && new.widths.iter().enumerate().all(|(layer, &width)| width >= needed(layer))
}

impl Model {
    /// This model's parameters, as a start for `blueprint`. An MLP may change height, or take
    /// inputs that start with its own, and an `mlp` may gain neurons and layers.
    pub(crate) fn parameters_for(&self, blueprint: &Blueprint) -> Result<Vec<f32>> {
        let own = &self.blueprint;
        let same_inputs = (own.input, own.height()) == (blueprint.input, blueprint.height());
        require!(
            blueprint.input.starts_with(own.input)
                && own.head == blueprint.head
                && own.outputs() == blueprint.outputs()
                && (own.context() == blueprint.context()
                    || (own.arch.has_kernels() && !own.arch.is_convolutional()))
                && (same_inputs || own.arch.has_kernels())
                && (own.arch == blueprint.arch || can_grow(&own.arch, &blueprint.arch))
                && (own.height() == blueprint.height() || !own.arch.is_convolutional()),
            "--from gives {own}, which cannot start {blueprint}; drop the flags that differ, or --from. An mlp may grow wider or deeper, but not shrink"
        );
        if let Some(builder) = own.builder() {
            require!(
                builder.tensors(own.dimensions())? == builder.tensors(blueprint.dimensions())?,
                "--from gives {own}, whose options give it other tensors than this network has"
            );
            return Ok(self.parameters.clone());
        }
        let parameters = self.for_inputs(blueprint);
        if own.arch == blueprint.arch {
            return Ok(parameters);
        }
        let small = Blueprint { arch: own.arch.clone(), ..blueprint.clone() };
        Ok(grown(&small, &renewed(&small, parameters), blueprint))
    }

    /// Each row of the new board takes the weights of the old row at the same share of the height.
    /// Blocks of inputs that are new start at 0.
    fn for_inputs(&self, new: &Blueprint) -> Vec<f32> {
        let (own, input, height) = (&self.blueprint, new.input, new.rules.height());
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
        for (mut old, new) in own.context().groups().into_iter().zip(new.context().groups()) {
            sources.extend(new.map(|_| old.next().map(|input| (start + input) as usize)));
        }

        let mut parameters = Vec::new();
        for layer in &own.program().layers {
            let weights = &self.parameters[layer.weights.clone()];
            if layer.kind == LayerKind::Sparse {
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

/// An `mlp`'s parameters, in which spent neurons start again as new ones do.
fn renewed(blueprint: &Blueprint, mut parameters: Vec<f32>) -> Vec<f32> {
    let (fresh, layers) =
        (Model::random(blueprint.clone(), 1).parameters, blueprint.program().layers);
    for [own, next] in layers[..=blueprint.arch.widths.len()].array_windows() {
        let square = |index: usize| parameters[index].powi(2);
        let size = |neuron| {
            let squares_in: f32 = own.weights_into(neuron).map(square).sum();
            (squares_in * next.weights_from(neuron).map(square).sum::<f32>()).sqrt()
        };
        let sizes: Vec<_> = (0..own.outputs).map(size).collect();
        let least = SPENT * sizes.iter().copied().fold(0.0, f32::max);
        for neuron in (0..own.outputs).filter(|&neuron| sizes[neuron] < least) {
            own.weights_into(neuron).for_each(|index| parameters[index] = fresh[index]);
            parameters[own.bias.start + neuron] = 0.0;
            next.weights_from(neuron).for_each(|index| parameters[index] = 0.0);
        }
    }
    parameters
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
    use crate::network::Input;
    use crate::{
        dataset::Synthetic,
        game::{Purpose, Rules},
        network::{Head, on_cpu},
    };

    fn blueprint(arch: &str, head: Head) -> Blueprint {
        Blueprint::new(arch.parse().unwrap(), None, head, Rules::default()).unwrap()
    }

    fn outputs(blueprint: &Blueprint, parameters: &[f32]) -> Vec<f32> {
        let positions =
            Synthetic::positions(Rules::default(), 20, &mut Purpose::Probe.stream(0, 0));
        on_cpu(blueprint, parameters).forward(&blueprint.encode_positions(&positions)).unwrap()
    }

    #[test]
    fn a_grown_mlp_gives_the_same_outputs() {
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
    fn a_spent_neuron_starts_again_when_its_mlp_grows() {
        let mut small = Model::random(blueprint("mlp:9,5", Head::Risk), 2);
        let layers = small.blueprint.program().layers;
        let weights_in = layers[1].weights.clone().skip(3).step_by(5);
        for index in weights_in.chain([layers[2].weights.start + 3]) {
            small.parameters[index] *= 1e-3;
        }
        let large = blueprint("mlp:9,6", Head::Risk);
        let parameters = small.parameters_for(&large).unwrap();
        let rows = parameters[large.program().layers[1].weights.clone()].chunks(6);
        let old_rows = small.parameters[layers[1].weights.clone()].chunks(5);
        assert!(rows.clone().any(|row| row[3].abs() > 0.1));
        assert!(rows.zip(old_rows).all(|(new, old)| new[..3] == old[..3] && new[4] == old[4]));
        let expected = outputs(&small.blueprint, &small.parameters);
        assert!(
            outputs(&large, &parameters).iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4)
        );
        assert_eq!(small.parameters_for(&small.blueprint).unwrap(), small.parameters);
    }

    #[test]
    fn a_network_that_gains_inputs_gives_the_same_outputs() {
        for (old, new) in
            [("mlp:9,5", "mlp:9,5"), ("mlp:9,5", "mlp:12,8"), ("resmlp:9x2", "resmlp:9x2")]
        {
            for (head, few, more) in [
                (Head::Policy, Input::Patterns, Input::PatternsRows),
                (Head::Risk, Input::Patterns, Input::PatternsRows),
                (Head::Policy, Input::Patterns, Input::PatternsShapes),
                (Head::Risk, Input::PatternsRows, Input::PatternsShapes),
            ] {
                let old = Model::random(Blueprint { input: few, ..blueprint(old, head) }, 1);
                let new = Blueprint { input: more, ..blueprint(new, head) };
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

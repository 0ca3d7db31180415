//! Rounding an MLP's first layer, so that 16 bits hold each of its weights.

use crate::network::{Blueprint, Layer, Stage, Work, encoding::Input};

/// A neuron's largest weight, in its own steps.
pub(super) const MOST: f32 = 1023.0;

/// The layers of a network that the [16-bit kernel](super::incremental) can run.
pub(super) struct Chain {
    pub first: Layer,
    pub hidden: Vec<Layer>,
    pub output: Layer,
    pub skip: Option<Layer>,
}

impl Chain {
    /// `None` unless the program is a sum of rows of patterns, dense layers with ReLU, and one
    /// output, to which a linear path from the input may add.
    pub fn of(blueprint: &Blueprint) -> Option<Self> {
        let program = blueprint.arch.has_kernels().then(|| blueprint.program())?;
        let (stages, layer) = (program.stages(), |index: usize| program.layers[index].clone());
        let [
            head @ Stage { work: Work::Sparse { layer: first }, relu: true, .. },
            middle @ ..,
            last,
        ] = stages.as_slice()
        else {
            return None;
        };
        let (mut hidden, mut skip, mut latest) = (Vec::new(), None, head.value);
        for stage in middle {
            match stage.work {
                Work::Product { from, layer: own }
                    if from == latest && stage.relu && stage.plus.is_none() =>
                {
                    hidden.push(layer(own));
                    latest = stage.value;
                }
                Work::Sparse { layer: own } if last.plus == Some(stage.value) => {
                    skip = Some(layer(own))
                }
                _ => return None,
            }
        }
        let Work::Product { from, layer: output } = last.work else { return None };
        let patterns = blueprint.input.starts_with(Input::Patterns);
        (from == latest && patterns && blueprint.outputs() == 1).then(|| Self {
            first: layer(*first),
            hidden,
            output: layer(output),
            skip,
        })
    }
}

/// The step of each neuron, whose weights are a column of `weights`.
#[inline(always)]
pub(super) fn steps(weights: &[f32], neurons: usize) -> Vec<f32> {
    let mut largest = vec![1e-20f32; neurons];
    for row in weights.chunks_exact(neurons) {
        for (largest, weight) in largest.iter_mut().zip(row) {
            *largest = if weight.abs() > *largest { weight.abs() } else { *largest };
        }
    }
    largest.iter().map(|largest| largest / MOST).collect()
}

/// Rounds the first layer's weights to whole steps, if that lets the 16-bit kernel run the network.
/// The model itself changes, so every other program that runs it still gives the same outputs.
pub(crate) fn quantize(blueprint: &Blueprint, parameters: &mut [f32]) {
    if let Some(Chain { first: layer, .. }) = Chain::of(blueprint) {
        let weights = &mut parameters[layer.weights];
        crate::simd::natively(
            #[inline(always)]
            || {
                let steps = steps(weights, layer.outputs);
                for row in weights.chunks_exact_mut(layer.outputs) {
                    for (weight, step) in row.iter_mut().zip(&steps) {
                        *weight = (*weight / step).round_ties_even() * step;
                    }
                }
            },
        );
    }
}

/// The same network, with a rounded first layer whose steps are powers of 2. F16 holds such weights
/// exactly. `None` unless the 16-bit kernel can run it.
pub(in crate::network) fn in_binary_steps(
    blueprint: &Blueprint,
    parameters: &[f32],
) -> Option<Vec<f32>> {
    let Chain { first, hidden, output, .. } = Chain::of(blueprint)?;
    let (next, mut parameters) = (hidden.first().unwrap_or(&output), parameters.to_vec());
    let (finest, coarsest) = (half::f16::MIN_POSITIVE_SUBNORMAL.to_f32(), 64.0);
    let steps = steps(&parameters[first.weights.clone()], first.outputs);
    for (neuron, step) in steps.into_iter().enumerate() {
        // A ReLU passes on any scale, so the next layer can undo it. Weights too small for F16 go.
        let binary = step.log2().round().exp2().min(coarsest);
        let (binary, scale) = if binary < finest { (0.0, 1.0) } else { (binary, binary / step) };
        for index in first.weights_into(neuron) {
            parameters[index] = (parameters[index] / step).round_ties_even() * binary;
        }
        parameters[first.bias.start + neuron] *= scale;
        next.weights_from(neuron).for_each(|index| parameters[index] /= scale);
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        game::samples,
        network::{
            Head, Model,
            cpu::{incremental::Incremental, on_cpu},
        },
    };

    proptest! {
        #![proptest_config(samples::config(12))]
        #[test]
        fn a_compact_file_gives_the_same_outputs_on_the_fast_kernel(
            (rules, positions) in samples::positions(9),
            arch in prop::sample::select(vec!["mlp:24", "mlp:40,7,9"]),
            second_neuron in prop::sample::select(vec![0.0, 1e-7, 1e-3, 1e6]),
        ) {
            let blueprint = Blueprint::new(arch.parse().unwrap(), Some(Input::PatternsShapes), Head::Afterstate, rules).unwrap();
            let (mut model, layers) = (Model::random(blueprint.clone(), 1), blueprint.program().layers);
            model.parameters[layers[0].bias.clone()].fill(0.3);
            for place in layers[0].weights.clone().skip(1).step_by(layers[0].outputs) {
                model.parameters[place] *= second_neuron;
            }
            quantize(&blueprint, &mut model.parameters);

            let bytes = model.to_compact_bytes().unwrap();
            prop_assert!(bytes.len() < model.to_bytes().len() * 55 / 100);
            let compact = Model::from_bytes(&bytes).unwrap();
            prop_assert!(Incremental::new(&blueprint, &compact.parameters).is_some());
            prop_assert!(compact.to_compact_bytes().unwrap() == bytes);
            let inputs = blueprint.encode_positions(&positions);
            let [expected, found] = [model, compact].map(|model| on_cpu(&blueprint, &model.parameters).forward(&inputs).unwrap());
            for (expected, found) in expected.iter().zip(found) {
                prop_assert!((expected - found).abs() < 1e-4 * expected.abs().max(1.0), "{found} for {expected}");
            }
        }
    }
}

//! `mlp`: dense layers with ReLU.

use super::{Family, OUTPUT};
use crate::network::{
    Blueprint, Head,
    program::{Init, Program},
};

pub(super) const MLP: Family =
    Family { name: "mlp", widest: 16_384, convolutional: false, rate: |_| 0.004, write };

fn write(blueprint: &Blueprint, program: &mut Program) {
    let widths = &blueprint.arch.widths;
    // He's variance, counting only the few one-hot inputs that are on at once.
    let first = program.sparse_linear("hidden.0", widths[0], Init::Variance(1.0 / 100.0));
    let mut hidden = program.relu(first);
    for (i, &width) in widths.iter().enumerate().skip(1) {
        let sum =
            program.linear(&format!("hidden.{i}"), hidden, width, Init::Chained(widths.len() - 1));
        hidden = program.relu(sum);
    }
    let output = program.linear("output", hidden, blueprint.outputs(), OUTPUT);
    if blueprint.head == Head::Risk {
        // A log risk is nearly linear in the heights, so a linear path joins input to output.
        let skip = program.sparse_linear("skip", 1, Init::Variance(0.0));
        program.drop_bias();
        program.add(output, skip);
    }
}

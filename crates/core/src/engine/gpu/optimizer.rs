//! The optimiser's launches, which end a step.

use burn_cubecl::cubecl::server::Handle;

use super::{
    Network,
    kernels::{
        WIDE_GROUP,
        muon::Multiply,
        optimizer::{
            DECAY_SHARE, Descend, FIRST_PARTIAL, FIRST_QUAD, Measure, PITCH, RATE_SHARE, SPANS,
            TAKES_MUON, TENSOR_WORDS,
        },
    },
    muon::{Matrix, Muon},
    parts::Spans,
};
use crate::{
    Result,
    engine::{Buffers, Update, optimizer::muon_scale},
};

pub(super) struct Optimizer {
    descend: Descend,
    /// The table of the network's tensors.
    tensors: Handle,
    muon: Option<Muon>,
}

impl Optimizer {
    /// For a run with steps like `update`, whose layers' gradients are summed in `spans`. If it
    /// `averages`, it also keeps a moving average of the parameters.
    pub fn new(network: &Network, spans: &[Spans], update: Update, averages: bool) -> Result<Self> {
        let (layers, mut tensors, mut matrices) = (&network.program.layers, Vec::new(), Vec::new());
        for part in network.blueprint.parts() {
            let number = layers.partition_point(|layer| layer.bias.end <= part.place.start);
            let (layer, place, spans) = (&layers[number], network.places[number], spans[number]);
            let rows = place.rows - usize::from(!layer.bias.is_empty());
            let offset = if part.place == layer.bias { rows * place.width } else { 0 };
            let shares @ [rate, decay] = update.shares(&part, number == 0);
            let shape = update.matrix(&part);
            let mut own = [0; TENSOR_WORDS];
            (own[FIRST_QUAD], own[FIRST_PARTIAL]) = (place.start + offset, spans.start + offset);
            (own[PITCH], own[SPANS]) = (place.quads(), spans.count);
            [own[RATE_SHARE], own[DECAY_SHARE]] = shares.map(|share| share.to_bits() as _);
            own[TAKES_MUON] = shape.is_some().into();
            tensors.extend(own);
            matrices.extend(shape.map(|(inputs, outputs)| Matrix {
                start: place.start,
                direction: spans.start,
                rows,
                width: place.width,
                shares: [rate * muon_scale(inputs, outputs), decay],
            }));
        }
        tensors.push(network.quads());
        let (adam, clips) = (update.is_adam(), update.clip_norm.is_some());
        Ok(Self {
            descend: Descend { adam, clips, averages },
            tensors: network.gpu.upload(tensors.into_iter().map(|word| word as u32).collect()),
            muon: Muon::new(&network.gpu, matrices)?,
        })
    }

    /// Takes the running step down the gradient in `partials`, which it spoils.
    pub fn launch(
        &self,
        network: &Network,
        Buffers { parameters, first, second }: &Buffers<Handle>,
        [partials, schedule, average]: [&Handle; 3],
    ) {
        let Self { descend, tensors, muon } = self;
        let (gpu, quads, sums) = (&network.gpu, network.quads(), Measure::groups(network.quads()));
        // Clipping needs a few sums of the gradient's squares first.
        let squares = if descend.clips { gpu.empty(sums) } else { tensors.clone() };
        if descend.clips {
            let threads = sums * WIDE_GROUP;
            let numbers = [quads, quads.div_ceil(threads)];
            gpu.launch("", (Measure, threads), [tensors, partials, &squares], numbers);
        }
        let buffers = [tensors, &squares, partials, schedule, parameters, first, second, average];
        gpu.launch("", (*descend, quads), buffers, [quads, sums]);
        if let Some(muon) = muon {
            let kernel = Multiply { averages: descend.averages };
            muon.launch(gpu, kernel, [partials, schedule, parameters, average]);
        }
    }
}

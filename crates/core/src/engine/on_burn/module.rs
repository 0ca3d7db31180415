//! A Burn module of any type, with its tensors end to end as a model file and a checkpoint hold them.

use std::collections::HashSet;

use burn::{
    module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId},
    tensor::{Gradients, Tensor},
};

/// A module that maps `[boards, inputs]` to `[boards, outputs]`.
pub(super) trait Forward: Module + 'static {
    fn outputs(&self, inputs: Tensor<2>) -> Tensor<2>;
}

/// One of a module's tensors.
pub(super) struct Slot {
    /// Its path through the module's fields, such as `encoder.layers.0.mha.key.weight`.
    pub name: String,
    pub shape: Vec<usize>,
    /// Tensors that are tied to each other share it.
    pub id: ParamId,
}

impl Slot {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

/// What to read of each tensor.
#[derive(Clone, Copy)]
pub(super) enum Reading<'a> {
    /// Its values, laid out as they are saved.
    Saved,
    /// Its values, if training changes them. It does not if they are frozen, or are running statistics.
    Trained,
    /// Its gradient, if it has one.
    Gradient(&'a Gradients),
}

/// What to put in the tensors.
pub(super) enum Writing {
    /// Values for all of them, laid out as they are saved.
    Saved(Tensor<1>),
    /// Values for those that training changes.
    Trained(Tensor<1>),
}

/// A [`Forward`] whose type is hidden, so that one engine serves them all.
pub(super) trait AnyModule: Send {
    fn run(&self, inputs: Tensor<2>) -> Tensor<2>;
    /// This draws no first weights, so it costs little however large they are.
    fn slots(&self) -> Vec<Slot>;
    /// The values of its tensors, but for running statistics. Tied tensors count once.
    fn parameter_count(&self) -> usize;
    /// Each tensor, flattened and cut off from autodiff.
    fn read(&self, reading: Reading) -> Vec<Option<Tensor<1>>>;
    fn write(&mut self, writing: Writing);
    /// A copy with dropout off, and with batch norm on its running statistics.
    fn for_play(&self) -> Box<dyn AnyModule>;
}

impl<M: Forward> AnyModule for M {
    fn run(&self, inputs: Tensor<2>) -> Tensor<2> {
        self.outputs(inputs)
    }

    fn slots(&self) -> Vec<Slot> {
        let mut lister = Lister::default();
        self.visit(&mut lister);
        lister.slots
    }

    fn parameter_count(&self) -> usize {
        // A visitor is shown running statistics as parameters, but only a parameter takes a new id.
        let (renumbered, mut met) = (self.clone().map(&mut Renumberer).slots(), HashSet::new());
        let pairs = self.slots().into_iter().zip(renumbered);
        let parameters = pairs.filter(|(old, new)| old.id != new.id && met.insert(old.id));
        parameters.map(|(old, _)| old.len()).sum()
    }

    fn read(&self, reading: Reading) -> Vec<Option<Tensor<1>>> {
        let mut reader = Reader { reading, found: Vec::new() };
        self.visit(&mut reader);
        reader.found
    }

    fn write(&mut self, writing: Writing) {
        // Burn keeps new running statistics apart for each thread until `train` gathers them, and the
        // next step may be taken by another thread.
        let is_trained = matches!(writing, Writing::Trained(_));
        let module = if is_trained { self.clone().train() } else { self.clone() };
        *self = module.map(&mut Writer { writing, used: 0 });
    }

    fn for_play(&self) -> Box<dyn AnyModule> {
        Box::new(self.valid())
    }
}

#[derive(Default)]
struct Lister {
    path: Vec<String>,
    slots: Vec<Slot>,
}

impl ModuleVisitor for Lister {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.into());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let shape = param.lazy_shape().dims::<D>().into();
        self.slots.push(Slot { name: self.path.join("."), shape, id: param.id });
    }
}

struct Renumberer;

impl ModuleMapper for Renumberer {
    fn map_float<const D: usize>(&mut self, mut param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.id = ParamId::new();
        param
    }
}

struct Reader<'a> {
    reading: Reading<'a>,
    found: Vec<Option<Tensor<1>>>,
}

impl ModuleVisitor for Reader<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let trained = || Some(param.val()).filter(Tensor::is_require_grad);
        let tensor = match self.reading {
            Reading::Saved => Some(param.transform_for_save().val()),
            Reading::Trained => trained(),
            Reading::Gradient(gradients) => trained().and_then(|own| own.grad(gradients)),
        };
        self.found.push(tensor.map(|tensor| tensor.without_autodiff().reshape([-1])));
    }
}

struct Writer {
    writing: Writing,
    used: usize,
}

impl ModuleMapper for Writer {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let (shape, id) = (param.lazy_shape().dims::<D>(), param.id);
        let mut next = |all: &Tensor<1>| {
            let length = shape.iter().product();
            self.used += length;
            all.clone().narrow(0, self.used - length, length).reshape(shape)
        };
        match &self.writing {
            Writing::Saved(all) => param.transform_for_load(next(all), id),
            Writing::Trained(all) if param.is_require_grad() => {
                param.map(|_| next(all).autodiff().require_grad())
            }
            Writing::Trained(_) => param,
        }
    }
}

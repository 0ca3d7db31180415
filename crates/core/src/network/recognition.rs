//! Telling whether the code of a user's family is still that which made a run or a model.

use rand::seq::IteratorRandom;

use super::{Behaviour, Model, on_cpu};
use crate::{
    Result,
    error::require,
    game::{Position, Purpose, Rules},
    store::{behaviour::BEHAVIOUR, to_json},
};

const POSITIONS: usize = 32;

/// Positions of every height from random play, each with a move that does not lose. Model files record
/// their outputs for these, so they must never change.
pub(crate) fn fixed_positions(rules: Rules) -> Vec<Position> {
    let generator = &mut Purpose::Probe.stream(0, 0);
    let (mut positions, mut position) = (Vec::new(), rules.first_position(generator));
    while positions.len() < POSITIONS {
        let any = rules.safe_moves(&position).iter().choose(generator);
        position = match any.and_then(|placement| rules.play(&position, placement)) {
            Some((_, left)) => {
                positions.push(position);
                rules.next_position(left, generator)
            }
            None => rules.first_position(generator),
        };
    }
    positions
}

impl Model {
    /// Adds to its provenance, and so to its run's identity, what its family brings to that run.
    pub(crate) fn record_family(&mut self) -> Result<()> {
        let blueprint = &self.blueprint;
        let brought = [
            ("options", to_json(&blueprint.arch.options)),
            ("own_optimizer", blueprint.own_optimizer().into()),
            (BEHAVIOUR, to_json(&blueprint.behaviour()?)),
        ];
        for (key, value) in brought.into_iter().filter(|(_, value)| !value.is_null()) {
            self.provenance[key] = value;
        }
        Ok(())
    }

    fn rounding(&self) -> Result<Option<f32>> {
        self.blueprint.builder().map_or(Ok(None), |builder| builder.rounding(self.dimensions()))
    }

    fn present_outputs(&self) -> Result<Option<Behaviour>> {
        let Some(rounding) = self.rounding()? else { return Ok(None) };
        let inputs = self.blueprint.encode_positions(&fixed_positions(self.rules()));
        let outputs = on_cpu(&self.blueprint, &self.parameters).forward(&inputs)?;
        Ok(Some(Behaviour::new("").with([&outputs[..]], rounding)))
    }

    /// The same model, with a record of what its family's present code makes of its weights. It will be
    /// refused as an agent by any code that makes something else of them.
    pub fn with_outputs_recorded(self) -> Result<Self> {
        Ok(Self { outputs: self.present_outputs()?, ..self })
    }

    /// The same model, unless its family's code no longer gives the outputs that it recorded.
    pub(crate) fn recognised(self) -> Result<Self> {
        if let Some(recorded) = &self.outputs {
            require!(
                self.present_outputs()?.is_none_or(|present| present.matches(recorded)),
                "the code of {} has changed since this model was saved, and gives other outputs from its weights; define the family as it was then, or train the model again",
                self.blueprint.arch
            );
        }
        Ok(self)
    }

    /// A warning, if its family's code can change and it has no record to show whether that has.
    pub(crate) fn unchecked_code(&self) -> Option<String> {
        (self.outputs.is_none() && matches!(self.rounding(), Ok(Some(_)))).then(|| {
            format!(
                "this model does not record its outputs, so the code of {} cannot be checked; if that has changed, it may play differently",
                self.blueprint.arch
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{game::Dealer, store::checksum};

    #[test]
    fn the_fixed_positions_are_those_that_models_have_recorded() {
        let modern = Rules::default().with_hold(true).with_dealer(Dealer::Bag, 2).unwrap();
        let seen = |own: &Position| {
            let pieces = own.preview().chain(own.held()).chain([own.piece]);
            (*own.board.columns(), pieces.map(|piece| piece.index()).collect::<Vec<_>>())
        };
        let all = [Rules::default(), modern].map(fixed_positions).concat();
        let text = to_json(&all.iter().map(seen).collect::<Vec<_>>()).to_string();
        assert_eq!(&checksum(text.as_bytes())[..12], "6e845f78f7f4");
    }
}

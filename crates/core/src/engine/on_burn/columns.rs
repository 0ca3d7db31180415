//! Inputs and outputs column by column, for a module that treats the board as a sequence.

use burn::tensor::Tensor;

use crate::{
    game::WIDTH,
    network::{Dimensions, Head},
};

impl Dimensions {
    /// The features that [`Self::by_column`] gives each column.
    pub fn column_features(self) -> usize {
        (self.inputs - self.piece_inputs().len()) / WIDTH + WIDTH + self.piece_inputs().len()
    }

    /// Inputs of [`Input::Columns`](crate::network::Input::Columns) as `[boards, 10, features]`. Each column has its own inputs, its
    /// place, and all the [pieces](Self::piece_inputs).
    pub fn by_column(self, inputs: Tensor<2>) -> Tensor<3> {
        let ([boards, _], pieces) = (inputs.dims(), self.piece_inputs().len());
        let own = self.inputs - pieces;
        let places = Tensor::<2>::eye(WIDTH, &inputs.device()).unsqueeze::<3>();
        let mut parts = vec![
            inputs.clone().narrow(1, 0, own).reshape([boards, own / WIDTH, WIDTH]).swap_dims(1, 2),
            places.expand([boards, WIDTH, WIDTH]),
        ];
        if pieces > 0 {
            let piece = inputs.narrow(1, own, pieces).unsqueeze_dim::<3>(1);
            parts.push(piece.expand([boards, WIDTH, pieces]));
        }
        Tensor::cat(parts, 2)
    }

    /// The values that [`Self::join_columns`] takes from each column.
    pub fn column_outputs(self) -> usize {
        self.outputs.div_ceil(WIDTH)
    }

    /// The outputs, from `[boards, 10, column_outputs]`. For a policy head, a column gives the logit of
    /// each rotation whose leftmost cell is there. Any other head gets the mean over the columns.
    pub fn join_columns(self, columns: Tensor<3>) -> Tensor<2> {
        let joined =
            if self.head == Head::Policy { columns.swap_dims(1, 2) } else { columns.mean_dim(1) };
        joined.flatten(1, 2)
    }
}

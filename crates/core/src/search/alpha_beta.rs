//! Alpha-beta search with move ordering and iterative deepening.

/// A game in which one side raises a value and the other lowers it.
pub trait Duel {
    /// A point in the game.
    type State;

    /// Whether the side to move wants a high value.
    fn maximises(&self, state: &Self::State) -> bool;
    /// The states that its moves lead to; none if the game is over.
    fn children(&mut self, state: &Self::State) -> Vec<Self::State>;
    /// What the state is worth without looking further. It also orders the moves.
    fn value(&self, state: &Self::State) -> f32;
    /// Whether the search must stop.
    fn is_spent(&self) -> bool {
        false
    }
}

/// The move that [`alpha_beta`] chose.
#[derive(Clone, Debug)]
pub struct Verdict<S> {
    /// The state that it leads to.
    pub choice: S,
    /// Its minimax value.
    pub value: f32,
    /// The plies that it was searched to.
    #[cfg_attr(not(test), allow(dead_code))]
    pub depth: u32,
}

/// Searches to each of `depths` in turn, until they end, the game is spent or no line of play is
/// longer. A search that is cut short still counts for the moves that it finished. `None` if `root`
/// has no moves.
pub fn alpha_beta<D: Duel>(
    game: &mut D,
    root: &D::State,
    depths: impl IntoIterator<Item = u32>,
) -> Option<Verdict<D::State>> {
    let sign = sign(game, root);
    let mut moves = ordered_children(game, root);
    let (mut value, mut reached) = (game.value(moves.first()?), 1);
    for depth in depths.into_iter().filter(|&depth| depth > 1) {
        let mut search = Search { game, met_horizon: false };
        let mut best = f32::NEG_INFINITY;
        // The last depth's choice goes first, so any move that displaces it is truly better.
        for index in 0..moves.len() {
            let Some(found) = search.value(&moves[index], sign, depth - 1, best, f32::INFINITY)
            else {
                return Some(Verdict { choice: moves.swap_remove(0), value, depth: reached });
            };
            if found > best {
                (best, value, reached) = (found, sign * found, depth);
                moves[..=index].rotate_right(1);
            }
        }
        if !search.met_horizon {
            break;
        }
    }
    Some(Verdict { choice: moves.swap_remove(0), value, depth: reached })
}

fn sign<D: Duel>(game: &D, state: &D::State) -> f32 {
    if game.maximises(state) { 1.0 } else { -1.0 }
}

/// The children, best first for the side to move. Equals keep their order.
fn ordered_children<D: Duel>(game: &mut D, state: &D::State) -> Vec<D::State> {
    let (sign, mut children) = (sign(game, state), game.children(state));
    children.sort_by(|a, b| (sign * game.value(b)).total_cmp(&(sign * game.value(a))));
    children
}

struct Search<'a, D> {
    game: &'a mut D,
    /// Whether some line of play was cut off by the depth.
    met_horizon: bool,
}

impl<D: Duel> Search<'_, D> {
    /// The value of `state` to the side of `viewer`'s sign. It is exact between `low` and `high`, and
    /// otherwise only known to lie beyond them. `None` once the game is spent.
    fn value(
        &mut self,
        state: &D::State,
        viewer: f32,
        depth: u32,
        mut low: f32,
        high: f32,
    ) -> Option<f32> {
        if depth == 0 {
            self.met_horizon = true;
            return Some(viewer * self.game.value(state));
        }
        if viewer != sign(self.game, state) {
            return self.value(state, -viewer, depth, -high, -low).map(|value| -value);
        }
        if self.game.is_spent() {
            return None;
        }
        // One ply from the horizon, sorting would cost more than it could cut.
        let children =
            if depth == 1 { self.game.children(state) } else { ordered_children(self.game, state) };
        if children.is_empty() {
            return Some(viewer * self.game.value(state));
        }
        for child in &children {
            low = low.max(self.value(child, viewer, depth - 1, low, high)?);
            if low >= high {
                break;
            }
        }
        Some(low)
    }
}

//! Monte Carlo tree search by UCB1, with chance nodes.

use std::ops::Range;

/// Who picks among a state's branches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// The side that wants a high value.
    Maximiser,
    /// The side that wants a low one.
    Minimiser,
    /// Nobody: each branch comes with the probability of its `prior`.
    Chance,
}

/// A way on from a state.
pub struct Branch<S> {
    /// Where it leads.
    pub state: S,
    /// Its probability. For a player's move, a higher one draws more of the search.
    pub prior: f32,
    /// Its value, if that is roughly known. Moves without one are all tried once.
    pub guess: Option<f32>,
}

/// What a first look at a state shows.
pub struct Opened<S> {
    /// Who is to move.
    pub turn: Turn,
    /// An estimate of its value, such as the result of a random game from there.
    pub value: f32,
    /// The ways on; none if the game is over.
    pub branches: Vec<Branch<S>>,
}

/// A game to search.
pub trait Tree {
    /// A point in the game.
    type State;

    /// Looks at a state. It is called once for each.
    fn open(&mut self, state: &Self::State) -> Opened<Self::State>;
    /// Whether the search must stop, having made this many descents.
    fn is_spent(&self, descents: u64) -> bool;
}

struct Node<S> {
    state: S,
    prior: f32,
    value: Option<f32>,
    visits: u32,
    /// Once it is opened: its turn, its own estimate and the numbers of its children.
    opened: Option<(Turn, f32, Range<usize>)>,
}

/// Grows a tree from `root`, and returns its branches' states with their visits, best first: the
/// most visited, and among equals the best valued. `exploration` is UCB1's constant, in units of value.
pub fn mcts<T: Tree>(game: &mut T, root: T::State, exploration: f32) -> Vec<(T::State, u32)> {
    let mut nodes = vec![Node { state: root, prior: 1.0, value: None, visits: 0, opened: None }];
    let mut path = Vec::new();
    for descents in 1.. {
        path.push(0);
        while let Some(next) = select(&nodes, path[path.len() - 1], exploration) {
            path.push(next);
        }
        open(game, &mut nodes, path[path.len() - 1]);
        for number in path.drain(..).rev() {
            nodes[number].visits += 1;
            nodes[number].value = backed_up(&nodes, number);
        }
        if game.is_spent(descents) || nodes.len() <= 2 {
            break;
        }
    }
    let Some((turn, _, children)) = nodes[0].opened.clone() else { return Vec::new() };
    let merit = |node: &Node<_>| node.value.map_or(f32::NEG_INFINITY, |value| sign(turn) * value);
    let mut children: Vec<_> = nodes.drain(children).collect();
    children.sort_by(|a, b| b.visits.cmp(&a.visits).then(merit(b).total_cmp(&merit(a))));
    children.into_iter().map(|node| (node.state, node.visits)).collect()
}

fn sign(turn: Turn) -> f32 {
    if turn == Turn::Minimiser { -1.0 } else { 1.0 }
}

fn open<T: Tree>(game: &mut T, nodes: &mut Vec<Node<T::State>>, number: usize) {
    if nodes[number].opened.is_none() {
        let Opened { turn, value, branches } = game.open(&nodes[number].state);
        nodes[number].opened = Some((turn, value, nodes.len()..nodes.len() + branches.len()));
        nodes.extend(branches.into_iter().map(|Branch { state, prior, guess }| Node {
            state,
            prior,
            value: guess,
            visits: 0,
            opened: None,
        }));
    }
}

/// The child to descend to, unless the node is a leaf.
fn select<S>(nodes: &[Node<S>], number: usize, exploration: f32) -> Option<usize> {
    let (turn, _, children) = nodes[number].opened.clone()?;
    let visits = nodes[number].visits as f32;
    let spread = (visits + 1.0).ln() * children.len() as f32;
    let urgency = |child: &Node<S>| match (turn, child.value) {
        // Outcomes are taken in proportion to their odds, which has less noise than drawing them.
        (Turn::Chance, _) => child.prior * visits - child.visits as f32,
        // With even priors this is UCB1, a guess counting as one visit.
        (_, Some(value)) => {
            sign(turn) * value
                + exploration * (spread * child.prior / (child.visits + 1) as f32).sqrt()
        }
        (_, None) => f32::MAX,
    };
    let urgencies = children.map(|child| (child, urgency(&nodes[child])));
    urgencies.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(child, _)| child)
}

/// A player's node is worth the mean of the descents through it. A chance node weighs its outcomes
/// by their odds, however often each was visited.
fn backed_up<S>(nodes: &[Node<S>], number: usize) -> Option<f32> {
    let (turn, own, children) = nodes[number].opened.clone()?;
    let (mut sum, mut weights) = if turn == Turn::Chance { (0.0, 0.0) } else { (own, 1.0) };
    for child in &nodes[children] {
        let weight = if turn == Turn::Chance { child.prior } else { child.visits as f32 };
        (sum, weights) = (sum + weight * child.value.unwrap_or(own), weights + weight);
    }
    Some(if weights > 0.0 { sum / weights } else { own })
}

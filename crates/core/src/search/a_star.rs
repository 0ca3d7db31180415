//! A* and greedy best-first search, for moves that all cost the same.

use std::{cmp::Reverse, collections::BinaryHeap, hash::Hash};

use indexmap::{IndexMap, map::Entry};
use serde::Serialize;

/// A problem that is solved by a series of moves.
pub trait Puzzle {
    /// A point in the problem.
    type State: Eq + Hash;
    /// A way from one state to the next.
    type Move: Copy;

    /// Each move from `state`, and where it leads.
    fn moves(&self, state: &Self::State) -> Vec<(Self::Move, Self::State)>;
    /// Whether `state` is a goal.
    fn is_solved(&self, state: &Self::State) -> bool;
    /// No more than the fewest moves to a goal; `None` if there is surely no way to one.
    fn bound(&self, state: &Self::State) -> Option<u32>;
    /// Among states with equal bounds, the least awkward is tried first.
    fn awkwardness(&self, _state: &Self::State) -> u32 {
        0
    }
}

/// Which state is tried next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// A*: the lowest sum of moves made and bound. The solution is a shortest one.
    Shortest,
    /// The lowest bound. The solution may be longer than it need be.
    Greedy,
}

/// How a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It reached a goal.
    Solved,
    /// There is no way to a goal.
    Impossible,
    /// It ran out of nodes, so there may be a way or not.
    LimitReached,
}

/// What [`a_star`] found.
#[derive(Clone, Debug)]
pub struct Solution<M> {
    /// How the search ended.
    pub outcome: Outcome,
    /// The moves to the goal, if it is solved.
    pub moves: Vec<M>,
    /// The states that it stored.
    pub nodes: usize,
}

/// The shortest way found to a state: its length, and the state and move before.
struct Trail<M> {
    length: u32,
    from: Option<(u32, M)>,
}

/// Searches from `start`, storing at most `limit` states.
pub fn a_star<P: Puzzle>(
    puzzle: &P,
    start: P::State,
    order: Order,
    limit: u32,
) -> Solution<P::Move> {
    let (mut seen, mut frontier) = (IndexMap::<_, Trail<P::Move>>::new(), BinaryHeap::new());
    let mut reached = vec![(Trail { length: 0, from: None }, start)];
    let (outcome, mut last) = 'search: loop {
        for (trail, state) in reached.drain(..) {
            let Some(bound) = puzzle.bound(&state) else { continue };
            let (length, awkwardness) = (trail.length, puzzle.awkwardness(&state));
            let full = seen.len() >= limit as usize;
            let entry = seen.entry(state);
            let number = entry.index() as u32;
            match entry {
                Entry::Vacant(_) if full => break 'search (Outcome::LimitReached, None),
                Entry::Occupied(known) if known.get().length <= length => continue,
                entry => drop(entry.insert_entry(trail)),
            }
            let key = if order == Order::Shortest { length + bound } else { bound };
            frontier.push(Reverse((key, bound, awkwardness, number, length)));
        }
        let Some(Reverse((.., number, length))) = frontier.pop() else {
            break (Outcome::Impossible, None);
        };
        // An entry is stale once a shorter way to its state has been queued.
        let current = seen.get_index(number as usize).filter(|(_, trail)| trail.length == length);
        let Some((state, trail)) = current else { continue };
        if puzzle.is_solved(state) {
            break (Outcome::Solved, trail.from);
        }
        let extend =
            |(step, next)| (Trail { length: length + 1, from: Some((number, step)) }, next);
        reached.extend(puzzle.moves(state).into_iter().map(extend));
    };
    let mut moves = Vec::new();
    while let Some((number, step)) = last {
        moves.push(step);
        last = seen[number as usize].from;
    }
    moves.reverse();
    Solution { outcome, moves, nodes: seen.len() }
}

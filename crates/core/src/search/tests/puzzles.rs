//! A* on the 8-puzzle and the 8 queens.

use std::collections::{HashMap, VecDeque};

use crate::search::{Order, Outcome, Puzzle, a_star};

type Tiles = [u8; 9];

/// Tile 0 is the gap. A move is the square that the gap goes to.
struct Slider;

const GOAL: Tiles = [1, 2, 3, 4, 5, 6, 7, 8, 0];

fn distance(a: usize, b: usize) -> u32 {
    ((a / 3).abs_diff(b / 3) + (a % 3).abs_diff(b % 3)) as u32
}

impl Puzzle for Slider {
    type State = Tiles;
    type Move = usize;

    fn moves(&self, tiles: &Tiles) -> Vec<(usize, Tiles)> {
        let gap = tiles.iter().position(|&tile| tile == 0).unwrap();
        let slide = |square| {
            let mut next = *tiles;
            next.swap(gap, square);
            (square, next)
        };
        (0..9).filter(|&square| distance(square, gap) == 1).map(slide).collect()
    }

    fn is_solved(&self, tiles: &Tiles) -> bool {
        *tiles == GOAL
    }

    fn bound(&self, tiles: &Tiles) -> Option<u32> {
        let placed = tiles.iter().enumerate().filter(|&(_, &tile)| tile != 0);
        Some(placed.map(|(square, &tile)| distance(square, usize::from(tile) - 1)).sum())
    }
}

fn replay(start: Tiles, moves: &[usize]) -> Tiles {
    let step = |tiles, wanted: &usize| {
        Slider.moves(&tiles).into_iter().find(|(square, _)| square == wanted).unwrap().1
    };
    moves.iter().fold(start, step)
}

/// Every solvable state and its distance, nearest first, by breadth-first search from the goal.
fn distances() -> Vec<(Tiles, usize)> {
    let (mut known, mut queue, mut all) =
        (HashMap::from([(GOAL, 0)]), VecDeque::from([GOAL]), Vec::new());
    while let Some(tiles) = queue.pop_front() {
        let length = known[&tiles];
        all.push((tiles, length));
        for (_, next) in Slider.moves(&tiles) {
            known.entry(next).or_insert_with(|| {
                queue.push_back(next);
                length + 1
            });
        }
    }
    all
}

#[test]
fn a_star_solves_8_puzzles_optimally_and_greedy_search_with_fewer_nodes() {
    let all = distances();
    assert_eq!((all.len(), all[all.len() - 1].1), (181_440, 31));
    let (mut nodes, mut extra_moves) = ([0, 0], 0);
    for &(start, length) in all.iter().rev().step_by(3001).chain(&all[..1]) {
        let found =
            [Order::Shortest, Order::Greedy].map(|order| a_star(&Slider, start, order, u32::MAX));
        assert_eq!(found[0].moves.len(), length);
        for (found, nodes) in found.iter().zip(&mut nodes) {
            assert_eq!((found.outcome, replay(start, &found.moves)), (Outcome::Solved, GOAL));
            *nodes += found.nodes;
        }
        extra_moves += found[1].moves.len() - length;
    }
    assert!(nodes[1] < nodes[0] && extra_moves > 0, "{nodes:?}");
}

#[test]
fn impossible_is_told_from_out_of_nodes() {
    let swapped = [2, 1, 3, 4, 5, 6, 7, 8, 0];
    let end = |limit| {
        let found = a_star(&Slider, swapped, Order::Shortest, limit);
        (found.outcome, found.nodes)
    };
    assert_eq!(end(181_440), (Outcome::Impossible, 181_440));
    assert_eq!(end(181_439), (Outcome::LimitReached, 181_439));
}

/// Queens on a board of this size. A state is the column of each row's queen so far.
struct Queens(usize);

impl Puzzle for Queens {
    type State = Vec<usize>;
    type Move = usize;

    fn moves(&self, placed: &Vec<usize>) -> Vec<(usize, Vec<usize>)> {
        let is_safe = |column: &usize| {
            (1..)
                .zip(placed.iter().rev())
                .all(|(rows, other)| ![0, rows].contains(&other.abs_diff(*column)))
        };
        (0..self.0)
            .filter(is_safe)
            .map(|column| (column, [placed, &[column][..]].concat()))
            .collect()
    }

    fn is_solved(&self, placed: &Vec<usize>) -> bool {
        placed.len() == self.0
    }

    fn bound(&self, placed: &Vec<usize>) -> Option<u32> {
        Some((self.0 - placed.len()) as u32)
    }
}

#[test]
fn a_star_places_8_queens_and_not_3() {
    let solve = |size| a_star(&Queens(size), Vec::new(), Order::Shortest, u32::MAX);
    // The first of the 92 solutions in dictionary order.
    assert_eq!(solve(8).moves, [0, 4, 7, 5, 2, 6, 1, 3]);
    assert_eq!(solve(3).outcome, Outcome::Impossible);
}

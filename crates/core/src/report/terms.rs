//! The words that a report defines for a reader who has no docs at hand.

use crate::game::Objective;

/// A term and its meaning.
pub(crate) type Term = (&'static str, &'static str);

/// Those of a report on `aim`.
pub(super) fn of(aim: Objective) -> &'static [Term] {
    match aim {
        Objective::Lines => &LINES,
        Objective::Points => &POINTS,
    }
}

const POINTS: [Term; 2] = [
    (
        "Points a piece",
        "An agent's points, over the pieces that its games were allowed. A lost game forfeits the rest of its pieces.",
    ),
    ("Lost", "The share of games that ended before their last piece, with its 95% interval."),
];

const LINES: [Term; 3] = [
    ("Lines", "The rows that an agent clears in a game before it loses, on average."),
    (
        "At least",
        "The lower 95% limit from plain play alone. It holds even if the agent has a rare flaw that an estimate never met.",
    ),
    (
        "Splitting, or ~",
        "An estimate for games that are too long to play. It follows dangerous boards more often than they occur, and weights them to make up for that.",
    ),
];

/// Those that every report uses.
pub(super) const COMMON: [Term; 4] = [
    (
        "95% interval",
        "The range that holds the true mean in 95 of 100 such measurements. Every range in brackets is one.",
    ),
    (
        "Agreement",
        "The share of held-out positions where a network plays its teacher's move. The teacher is the agent whose choices it was trained on. An unseen position is one that no training row has.",
    ),
    (
        "Hybrid",
        "A network that passes its likeliest placements, the candidates, to a second agent, the reranker, which chooses among them.",
    ),
    (
        "Top-p and min-p",
        "Top-p takes the fewest candidates whose probabilities add up to p. Min-p takes all those with a probability of at least p.",
    ),
];

pub(crate) const PIPELINE: [Term; 4] = [
    (
        "Heuristic",
        "A weighted sum of a board's features, such as its holes. A genetic algorithm evolved the weights.",
    ),
    ("Network", "A neural network that was trained to imitate the heuristic."),
    (
        "Champion",
        "A second network, trained by its own play to judge boards: by their risk of losing or, in a game for points, by the points to come. It plays the move that it judges best.",
    ),
    (
        "Backup",
        "One update of that judgement of a board, from those of the boards that can follow it.",
    ),
];

pub(crate) const SWEEP: [Term; 4] = [
    (
        "Network names",
        "A family, a width and a number of hidden layers: mlp:64x2 has 2 layers of 64 neurons. The input is how the board is shown to it.",
    ),
    (
        "Seed and cell",
        "Each network is trained several times, from different random seeds. A cell is one such run.",
    ),
    (
        "Ratio, or ×",
        "A network's mean over the highest, with its own 95% interval. It is significantly weaker if that lies below 1. These intervals hold for all pairs of networks together, so one can reach 1 where two bars do not overlap.",
    ),
    ("Multiply-adds", "The arithmetic of one whole move, the first layer included."),
];

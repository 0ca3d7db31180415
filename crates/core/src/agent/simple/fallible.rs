//! An agent from a function that can fail.

use super::{fault::Fault, landings::Landings};
use crate::{
    Error, ErrorKind, Result,
    agent::{Agent, Scores, interface::every_placement, score_with_hold},
    error::Source,
    game::{Board, PlacementSet, Position, Rules},
};

/// An [`Agent`] whose scores come from a function that can fail, such as a call to a server.
///
/// The first error ends whatever is using the agent. It comes back with the kind
/// [`Agent`](crate::ErrorKind::Agent), and with the function's own error as its source.
///
/// ```
/// use std::{error::Error, io};
///
/// use minolab_core::{Silent, agent::Fallible, evaluate::measure, game::Rules};
///
/// let agent = Fallible::new(|_, _: &[_]| Err(io::Error::other("the server is down")));
/// let error = measure(&agent, "remote", Rules::default(), &Default::default(), 0, &Silent).unwrap_err();
/// assert!(error.source().unwrap().is::<io::Error>());
/// ```
pub struct Fallible<F> {
    score: F,
    batch: usize,
    fault: Fault,
}

impl<F> Fallible<F> {
    /// `score` does what [`Agent::score`] does. It is not called again once it has failed.
    pub fn new<E: Into<Source>>(score: F) -> Self
    where
        F: Fn(Rules, &[Position]) -> Result<Vec<Scores>, E> + Send + Sync,
    {
        Self { score, batch: 48, fault: Fault::default() }
    }

    /// Sets its [`games_at_once`](Agent::games_at_once).
    pub fn in_batches_of(self, positions: usize) -> Self {
        Self { batch: positions, ..self }
    }
}

/// A function's answer about `count` `things`, or else why it is none.
fn checked<T>(
    answer: Result<Vec<T>, impl Into<Source>>,
    count: usize,
    things: &str,
) -> Result<Vec<T>> {
    let answer = answer.map_err(|cause| match cause.into().downcast::<Error>() {
        Ok(own) if matches!(own.kind(), ErrorKind::Agent | ErrorKind::Interrupted) => *own,
        Ok(own) => Error::of_agent(*own),
        Err(cause) => Error::of_agent(cause),
    })?;
    match answer.len() {
        given if given == count => Ok(answer),
        given => Err(Error::of_agent(format!("it scored {given} of {count} {things}"))),
    }
}

impl<F, E: Into<Source>> Agent for Fallible<F>
where
    F: Fn(Rules, &[Position]) -> Result<Vec<Scores>, E> + Send + Sync,
{
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let score = || checked((self.score)(rules, positions), positions.len(), "positions");
        self.fault.guard(positions.len(), Scores::NONE, score)
    }

    fn games_at_once(&self) -> usize {
        self.batch
    }

    fn status(&self) -> Result<()> {
        self.fault.status()
    }
}

/// The function of [`Fallible::of_afterstates`].
pub struct OfAfterstates<F>(F);

impl<F> Fallible<OfAfterstates<F>> {
    /// An agent that plays to the board which `judge` rates highest, and holds where that gives a better one.
    /// For each placement that does not lose, `judge` is given its position, the board left and the lines cleared.
    pub fn of_afterstates<E: Into<Source>>(judge: F) -> Self
    where
        F: Fn(Rules, &[(&Position, Board, u32)]) -> Result<Vec<f32>, E> + Send + Sync,
    {
        Self { score: OfAfterstates(judge), batch: 48, fault: Fault::default() }
    }
}

impl<F, E: Into<Source>> Agent for Fallible<OfAfterstates<F>>
where
    F: Fn(Rules, &[(&Position, Board, u32)]) -> Result<Vec<f32>, E> + Send + Sync,
{
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        self.score_among(rules, positions, &every_placement(rules, positions))
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        score_with_hold(rules, positions, allowed, |positions, allowed| {
            let landings = Landings::of(rules, positions, allowed, Default::default());
            let left: Vec<_> = (landings.moves.iter().zip(landings.boards.rows()))
                .map(|(&(index, _, lines), (board, _))| (&positions[index], board, lines))
                .collect();
            let judge = || checked((self.score.0)(rules, &left), left.len(), "boards");
            let values = self.fault.guard(left.len(), f32::NAN, judge);
            // A board that it rates at −∞ is still better than giving up.
            landings.scores(values, |value, _| value.clamp(f32::MIN, f32::MAX))
        })
    }

    fn games_at_once(&self) -> usize {
        self.batch
    }

    fn status(&self) -> Result<()> {
        self.fault.status()
    }
}

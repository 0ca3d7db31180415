//! An agent from a function that can fail.

use std::sync::OnceLock;

use crate::{
    Error, Result,
    agent::{Agent, Scores},
    error::Source,
    game::{Position, Rules},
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
    fault: OnceLock<Error>,
}

impl<F> Fallible<F> {
    /// `score` does what [`Agent::score`] does. It is not called again once it has failed.
    pub fn new<E: Into<Source>>(score: F) -> Self
    where
        F: Fn(Rules, &[Position]) -> Result<Vec<Scores>, E> + Send + Sync,
    {
        Self { score, batch: 48, fault: OnceLock::new() }
    }

    /// Sets its [`games_at_once`](Agent::games_at_once).
    pub fn in_batches_of(self, positions: usize) -> Self {
        Self { batch: positions, ..self }
    }
}

impl<F, E: Into<Source>> Agent for Fallible<F>
where
    F: Fn(Rules, &[Position]) -> Result<Vec<Scores>, E> + Send + Sync,
{
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        if self.fault.get().is_none() && !positions.is_empty() {
            let cause = match (self.score)(rules, positions) {
                Ok(scores) if scores.len() == positions.len() => return scores,
                Ok(scores) => {
                    format!("it scored {} of {} positions", scores.len(), positions.len()).into()
                }
                Err(cause) => cause.into(),
            };
            self.fault.get_or_init(|| Error::of_agent(cause));
        }
        vec![Scores::NONE; positions.len()]
    }

    fn games_at_once(&self) -> usize {
        self.batch
    }

    fn status(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}

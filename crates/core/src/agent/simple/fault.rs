//! The first error of an agent, which it keeps for [`Agent::status`](crate::agent::Agent::status).

use std::sync::OnceLock;

use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Fault(OnceLock<Error>);

impl Fault {
    /// The `count` answers that `work` gives. Once any work has failed, they are all `blank`.
    pub fn guard<T: Clone>(
        &self,
        count: usize,
        blank: T,
        work: impl FnOnce() -> Result<Vec<T>>,
    ) -> Vec<T> {
        if self.0.get().is_none() && count > 0 {
            match work() {
                Ok(answers) => return answers,
                Err(fault) => drop(self.0.set(fault)),
            }
        }
        vec![blank; count]
    }

    pub fn status(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }
}

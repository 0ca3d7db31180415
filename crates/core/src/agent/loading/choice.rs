//! An agent among a stage's options.

use std::{convert::Infallible, fmt, str::FromStr};

use super::player::Player;

/// An agent that a stage is given. Make one with `into()`, from its text or from a [`Player`].
#[derive(Clone)]
pub enum AgentChoice {
    /// Its text, as on the command line. The stage loads it on its device.
    Named(String),
    /// One that is already loaded, or is your own.
    Loaded(Box<Player>),
}

impl From<&str> for AgentChoice {
    fn from(text: &str) -> Self {
        Self::Named(text.into())
    }
}

impl From<Player> for AgentChoice {
    fn from(player: Player) -> Self {
        Self::Loaded(player.into())
    }
}

impl FromStr for AgentChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl fmt::Display for AgentChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Named(text) => text,
            Self::Loaded(player) => player.name(),
        })
    }
}

impl fmt::Debug for AgentChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

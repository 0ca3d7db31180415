//! The families of network that a program knows.

use std::sync::{PoisonError, RwLock};

use super::{Family, cnn, mlp, normed};
use crate::{Result, error::require};

/// Those that have minolab's kernels. Each is a file that writes its list of operations.
pub(super) static FAMILIES: [Family; 6] =
    [mlp::MLP, normed::RESMLP, normed::COLUMNS, cnn::CNN, cnn::RESNET, normed::RESCNN];

/// Those that the program has added.
static REGISTERED: RwLock<Vec<&'static Family>> = RwLock::new(Vec::new());

// Those that the Burn engine adds, so that no program has to register them.
inventory::collect!(Family);

impl Family {
    /// Lets the rest of this program name it, and load its models.
    pub fn register(self) -> Result<()> {
        let name = self.name;
        require!(
            name.starts_with(|first: char| first.is_ascii_lowercase())
                && name.chars().all(|own| matches!(own, 'a'..='z' | '0'..='9' | '_')),
            "{name:?} cannot name a family; use a lower-case letter, and then those, digits or _"
        );
        let mut registered = REGISTERED.write().unwrap_or_else(PoisonError::into_inner);
        require!(
            Self::built_in().all(|known| known.name != name),
            "there is already a built-in family called {name}"
        );
        registered.retain(|known| known.name != name);
        registered.push(Box::leak(Box::new(self)));
        Ok(())
    }

    fn built_in() -> impl Iterator<Item = &'static Self> {
        FAMILIES.iter().chain(inventory::iter::<Self>)
    }

    pub(super) fn all() -> Vec<&'static Self> {
        let registered = REGISTERED.read().unwrap_or_else(PoisonError::into_inner);
        Self::built_in().chain(registered.iter().copied()).collect()
    }
}

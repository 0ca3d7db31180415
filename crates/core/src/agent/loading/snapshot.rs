//! Agents whose weights are kept as they were when first loaded.

use std::{cell::RefCell, collections::BTreeMap};

use super::{
    own::OwnAgent,
    player::{Loader, Player, on_cpu},
    source::{Names, Source},
};
use crate::{Call, Result};

/// What each name in an agent's text stood for when it was first loaded. It can load the same
/// weights again after their files have changed, or in another process.
#[derive(Clone, Default)]
pub struct Snapshot(Names);

impl Snapshot {
    /// [`Player::load`], which reads only the names that it does not yet hold, and keeps those.
    pub fn load(&mut self, spec: &str) -> Result<Player> {
        let sources = RefCell::new(&mut self.0);
        let source = |name: &str| {
            let known = sources.borrow().get(name).cloned();
            let source = known.map_or_else(|| Source::load(name), Ok)?;
            sources.borrow_mut().insert(name.into(), source.clone());
            Ok(source)
        };
        Player::load_with(spec, Loader { source: &source, backend: &on_cpu })
    }

    /// Makes `name` stand for `agent`.
    pub fn insert(&mut self, name: &str, agent: OwnAgent) {
        self.0.insert(name.into(), Source::Own(agent));
    }

    /// `call`, in which every setting that names an agent or a model can use these names.
    pub fn known_to(self, call: Call) -> Call {
        call.with_context(self.0)
    }

    /// The contents of the file that `name` stands for, even if it is built in.
    pub fn file(&self, name: &str) -> Option<Vec<u8>> {
        self.0.get(name)?.to_bytes()
    }

    /// Each name that has a file and is not built in, with the contents of that file.
    pub fn to_files(&self) -> BTreeMap<String, Vec<u8>> {
        let own = self.0.iter().filter(|(name, _)| !Source::is_built_in(name));
        own.filter_map(|(name, source)| Some((name.clone(), source.to_bytes()?))).collect()
    }

    /// The inverse of [`Self::to_files`].
    pub fn from_files(files: BTreeMap<String, Vec<u8>>) -> Result<Self> {
        let source = |(name, bytes): (String, Vec<u8>)| Ok((name, Source::from_bytes(&bytes)?));
        files.into_iter().map(source).collect::<Result<_>>().map(Self)
    }
}

//! The settings that a family of a user's own has beside its width and depth.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

/// A network's value of each of its family's own settings, such as a dropout rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct FamilyOptions(Option<&'static Map<String, Value>>);

impl FamilyOptions {
    /// The value of `name`, if it is one of them.
    pub fn get(self, name: &str) -> Option<&'static Value> {
        self.0?.get(name)
    }

    /// Each name, with its value.
    pub fn iter(self) -> impl Iterator<Item = (String, Value)> {
        self.0.cloned().into_iter().flatten()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn with(self, name: &str, value: Value) -> Self {
        self.iter().chain([(name.into(), value)]).collect()
    }
}

impl FromIterator<(String, Value)> for FamilyOptions {
    /// Each distinct set is kept for as long as the program runs, so that a network's dimensions are `Copy`.
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(all: I) -> Self {
        static KEPT: Mutex<Vec<&'static Map<String, Value>>> = Mutex::new(Vec::new());
        let mut values = Map::from_iter(all);
        if values.is_empty() {
            return Self(None);
        }
        values.sort_keys();
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept.iter().copied().find(|&known| *known == values);
        Self(known.or_else(|| {
            kept.push(Box::leak(Box::new(values)));
            kept.last().copied()
        }))
    }
}

impl<'de> Deserialize<'de> for FamilyOptions {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Ok(Option::<Map<String, Value>>::deserialize(source)?.into_iter().flatten().collect())
    }
}

//! JSON that a person may have typed, where a repeated key is a mistake and the last must not win.

use std::{collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Map, Value};

/// Parses an object in which no key is repeated, nor in the objects that its keys hold.
pub(crate) fn typed_object(text: &str) -> Result<Map<String, Value>, String> {
    let invalid = |cause| format!("not a valid JSON object: {cause}");
    let object = serde_json::from_str(text).map_err(invalid)?;
    match serde_json::from_str(text).map_err(invalid)? {
        FirstRepeat(Some(key)) => Err(format!("{key:?} is given twice")),
        FirstRepeat(None) => Ok(object),
    }
}

/// An object, read only for its first repeated key.
struct FirstRepeat(Option<String>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Member {
    Object(FirstRepeat),
    Other(IgnoredAny),
}

impl<'de> Deserialize<'de> for FirstRepeat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(None))
    }
}

impl<'de> Visitor<'de> for FirstRepeat {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::<String>::new();
        while let Some((key, member)) = map.next_entry()? {
            self.0 = self.0.or(seen.replace(key));
            if let Member::Object(Self(inner)) = member {
                self.0 = self.0.or(inner);
            }
        }
        Ok(self)
    }
}

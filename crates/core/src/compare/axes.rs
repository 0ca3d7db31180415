//! A sweep's results along each flag that `--vary` names.

use serde_json::Value;

use super::{
    Comparison,
    rows::Row,
    vary::{key, spelling},
};
use crate::store;

pub(super) fn plot_name(flag: &str) -> String {
    format!("strength-against-{flag}")
}

impl Row {
    pub(super) fn value(&self, flag: &str) -> Value {
        match (flag, &self.flags[&key(flag)]) {
            ("lr", Value::Null) => store::to_json(&self.lr),
            (_, value) => value.clone(),
        }
    }

    /// Its value of `flag`, as a user would type it.
    pub(super) fn spelt(&self, flag: &str) -> String {
        spelling(&self.value(flag))
    }

    fn differs_only_in(&self, flag: &str, other: &Self) -> bool {
        // A family brings its own input.
        let is_free = |name: &str| name == key(flag) || (flag, name) == ("arch", "input");
        self.flags.iter().all(|(name, value)| is_free(name) || *value == other.flags[name])
    }
}

impl Comparison {
    /// The rows in groups that differ only in `flag`. Numbers rise along each.
    pub(super) fn along(&self, flag: &str) -> Vec<Vec<&Row>> {
        let mut groups: Vec<Vec<&Row>> = Vec::new();
        for row in self.ordered_by(flag) {
            match groups.iter_mut().find(|group| group[0].differs_only_in(flag, row)) {
                Some(group) => group.push(row),
                None => groups.push(vec![row]),
            }
        }
        groups
    }

    /// All rows, by rising `flag` if that is a number.
    pub(super) fn ordered_by(&self, flag: &str) -> Vec<&Row> {
        let number = |row: &Row| row.value(flag).as_f64().unwrap_or(f64::INFINITY);
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by(|a, b| number(a).total_cmp(&number(b)));
        rows
    }
}

//! The names of a sweep's networks, which say only what tells them apart.

use super::{Comparison, axes::SweepAxis, distinct::distinct, rows::Row};
use crate::text::listed;

impl Comparison {
    /// Its axes, whether or not the rows differ along them.
    pub(super) fn axes(&self) -> Vec<SweepAxis<'_>> {
        let varied = self.varied.iter().map(|flag| SweepAxis::of_flag(flag));
        distinct(SweepAxis::FIXED.into_iter().chain(varied))
    }

    /// What tells `row` from others of its architecture, but for the axis that is `shown` elsewhere.
    fn variant(&self, row: &Row, shown: SweepAxis) -> String {
        let part = |axis: SweepAxis| {
            let link = match axis {
                SweepAxis::Flag(flag) if !row.heeds(flag) => return None,
                SweepAxis::Input | SweepAxis::Head | SweepAxis::Flag(_) => "",
                SweepAxis::Length => "for ",
                SweepAxis::Rows => "on ",
                _ => return None,
            };
            (axis != shown && self.varies(axis, row))
                .then(|| format!(" {link}{}", axis.words(row).1))
        };
        self.axes().into_iter().filter_map(part).collect()
    }

    pub(super) fn label(&self, row: &Row) -> String {
        format!("{}{}", row.arch, self.variant(row, SweepAxis::Arch))
    }

    /// The name of the rows that differ from `row` only along `axis`.
    pub(super) fn group_label(&self, row: &Row, axis: SweepAxis) -> String {
        let (Row { family, size, arch, input, .. }, variant) = (row, self.variant(row, axis));
        match axis {
            SweepAxis::Depth if self.families_differ_in_input() => {
                format!("{family} {size}{} ({input} input)", self.variant(row, SweepAxis::Input))
            }
            SweepAxis::Depth => format!("{family} {size}{variant}"),
            SweepAxis::Size => format!("{family} of {}{variant}", SweepAxis::Depth.words(row).1),
            SweepAxis::Arch => format!("the networks{variant}"),
            _ => format!("{arch}{variant}"),
        }
    }

    /// Each input, with the families that take it.
    pub(super) fn inputs(&self) -> String {
        let words = distinct(self.rows.iter().map(|row| row.input)).into_iter().map(|input| {
            let takers = self.rows.iter().filter(|row| row.input == input);
            format!("{input} for {}", listed(distinct(takers.map(|row| row.family))))
        });
        words.collect::<Vec<_>>().join("; ")
    }

    /// The sweep's inputs that `family` was not given.
    pub(super) fn inputs_not_given(&self, family: &str) -> Vec<String> {
        let is_given =
            |input| self.rows.iter().any(|row| row.family == family && row.input == input);
        let inputs = distinct(self.rows.iter().map(|row| row.input)).into_iter();
        inputs.filter(|&input| !is_given(input)).map(|input| input.to_string()).collect()
    }

    pub(super) fn families_differ_in_input(&self) -> bool {
        let families = distinct(self.rows.iter().map(|row| row.family));
        families.into_iter().any(|family| !self.inputs_not_given(family).is_empty())
    }
}

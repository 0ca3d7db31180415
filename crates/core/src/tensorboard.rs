//! The records of TensorBoard's event files.

use std::collections::BTreeMap;

use prost::Message;
use serde_json::{Map, Value};

/// How the name of an event file begins.
pub(crate) const EVENTS_PREFIX: &str = "events.out.tfevents";

/// The record that a file opens with. Times are in seconds since 1970.
pub(crate) fn opening(wall_time: f64) -> Vec<u8> {
    frame(&Event { wall_time, file_version: Some("brain.Event:2".into()), ..Event::default() })
}

/// The figures of one step, each under its tag.
pub(crate) fn scalars<'a>(
    wall_time: f64,
    step: i64,
    figures: impl IntoIterator<Item = (&'a str, f64)>,
) -> Vec<u8> {
    let entry = |(tag, value): (&str, f64)| Entry {
        tag: tag.into(),
        simple_value: Some(value as f32),
        metadata: None,
    };
    let summary = Some(Summary { value: figures.into_iter().map(entry).collect() });
    frame(&Event { wall_time, step, file_version: None, summary })
}

/// The record that makes a run a row of the HParams tab. Runs of one `group` are averaged there.
pub(crate) fn hparams(group: &str, settings: &Map<String, Value>) -> Vec<u8> {
    let setting = |(name, value): (&String, &Value)| {
        let (number, text) = (value.as_f64(), value.as_str().map(Into::into));
        (number.is_some() || text.is_some()).then(|| (name.clone(), Setting { number, text }))
    };
    let hparams = settings.iter().filter_map(setting).collect();
    let content = Hparams { session: Some(Session { hparams, group_name: group.into() }) };
    let plugin = Plugin { name: "hparams".into(), content: content.encode_to_vec() };
    let entry = Entry {
        tag: "_hparams_/session_start_info".into(),
        simple_value: None,
        metadata: Some(Metadata { plugin: Some(plugin) }),
    };
    frame(&Event { summary: Some(Summary { value: vec![entry] }), ..Event::default() })
}

/// A TFRecord: the length and the data, each followed by its masked CRC-32C.
fn frame(event: &Event) -> Vec<u8> {
    let data = event.encode_to_vec();
    let length = (data.len() as u64).to_le_bytes();
    let check = |bytes: &[u8]| {
        crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
    };
    [&length[..], &check(&length), &data, &check(&data)].concat()
}

#[derive(Message)]
pub(crate) struct Event {
    #[prost(double, tag = "1")]
    pub wall_time: f64,
    #[prost(int64, tag = "2")]
    pub step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    value: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
    #[prost(message, optional, tag = "9")]
    metadata: Option<Metadata>,
}

#[derive(Message)]
struct Metadata {
    #[prost(message, optional, tag = "1")]
    plugin: Option<Plugin>,
}

#[derive(Message)]
struct Plugin {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bytes, tag = "2")]
    content: Vec<u8>,
}

#[derive(Message)]
struct Hparams {
    #[prost(message, optional, tag = "3")]
    session: Option<Session>,
}

#[derive(Message)]
struct Session {
    #[prost(btree_map = "string, message", tag = "1")]
    hparams: BTreeMap<String, Setting>,
    #[prost(string, tag = "4")]
    group_name: String,
}

#[derive(Clone, PartialEq, Message)]
struct Setting {
    #[prost(double, optional, tag = "2")]
    number: Option<f64>,
    #[prost(string, optional, tag = "3")]
    text: Option<String>,
}

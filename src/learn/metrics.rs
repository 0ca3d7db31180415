//! Metrics, as JSON Lines and as TensorBoard event files.

use std::{
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use prost::Message;
use serde_json::{Map, Value};

use crate::{Error, Result, store};

pub(super) const METRICS_FILE: &str = "metrics.jsonl";
pub(super) const EVENTS_FOLDER: &str = "tensorboard";

/// The figures of one step, by name. `step` is always among them.
pub(crate) type Record = Map<String, Value>;

pub(crate) fn read_metrics(folder: &Path) -> Result<Vec<Record>> {
    let path = folder.join(METRICS_FILE);
    let text = store::read_text(&path, 1 << 28)?;
    text.lines()
        .map(|line| serde_json::from_str(line).map_err(|cause| Error::in_file(&path, cause)))
        .collect()
}

/// Writes all `records`, of which those from `first_new` on have not been written before.
///
/// Appending could leave half a line after a crash. So the JSON Lines file is replaced whole, and
/// new events go in a new file, which a running TensorBoard picks up.
pub(super) fn write(folder: &Path, records: &[Record], first_new: usize) -> Result<()> {
    let lines: String =
        records.iter().map(|record| format!("{}\n", Value::from(record.clone()))).collect();
    store::write(&folder.join(METRICS_FILE), lines.as_bytes())?;

    let wall_time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let mut bytes =
        frame(&Event { wall_time, file_version: Some("brain.Event:2".into()), ..Event::default() });
    for record in &records[first_new..] {
        let scalars = record.iter().filter(|(tag, _)| *tag != "step");
        let value = scalars
            .filter_map(|(tag, value)| {
                Some(Scalar { tag: tag.clone(), simple_value: Some(value.as_f64()? as f32) })
            })
            .collect();
        let step = record.get("step").and_then(Value::as_i64).unwrap_or_default();
        bytes.extend(frame(&Event {
            wall_time,
            step,
            file_version: None,
            summary: Some(Summary { value }),
        }));
    }
    store::write(
        &folder.join(EVENTS_FOLDER).join(format!("events.out.tfevents.{first_new:010}.minolab")),
        &bytes,
    )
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
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    value: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

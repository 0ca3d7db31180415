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
/// The key under which a record holds its time until it is written, in seconds since 1970.
const TIME: &str = "wall_time";
const EVENTS_PREFIX: &str = "events.out.tfevents";

/// The figures of one step, by name. `step` is always among them.
pub(crate) type Record = Map<String, Value>;

pub(crate) fn read_metrics(folder: &Path) -> Result<Vec<Record>> {
    let path = folder.join(METRICS_FILE);
    let text = store::read_text(&path, 1 << 28)?;
    text.lines()
        .map(|line| serde_json::from_str(line).map_err(|cause| Error::in_file(&path, cause)))
        .collect()
}

/// The pattern of the event files in a training folder.
pub(super) fn event_files() -> String {
    format!("{EVENTS_FOLDER}/{EVENTS_PREFIX}.#.minolab")
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

/// `record` with the present time, which only its event shows.
pub(super) fn timed(record: &Record) -> Record {
    record.clone().into_iter().chain([(TIME.into(), now().into())]).collect()
}

/// Writes all `records`, of which those from `first_new` on have not been written before.
///
/// Appending could leave half a line after a crash. So the JSON Lines file is replaced whole, and
/// new events go in a new file, which a running TensorBoard picks up.
pub(super) fn write(folder: &Path, records: &[Record], first_new: usize) -> Result<()> {
    let mut records = records.to_vec();
    let times: Vec<_> = (records.iter_mut())
        .map(|record| record.shift_remove(TIME).and_then(|time| time.as_f64()).unwrap_or_else(now))
        .collect();
    let lines: String =
        records.iter().map(|record| format!("{}\n", Value::from(record.clone()))).collect();
    store::write(&folder.join(METRICS_FILE), lines.as_bytes())?;

    let mut bytes = frame(&Event {
        wall_time: times.get(first_new).copied().unwrap_or_else(now),
        file_version: Some("brain.Event:2".into()),
        ..Event::default()
    });
    for (record, wall_time) in records.iter().zip(times).skip(first_new) {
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
    let (folder, end) = (folder.join(EVENTS_FOLDER), format!("{first_new:010}.minolab"));
    // A run that was killed before its next checkpoint has written these steps once already.
    for repeat in store::pattern::find(&folder, &format!("{EVENTS_PREFIX}*.{end}")) {
        store::remove(&repeat)?;
    }
    // TensorBoard reads only names that sort after the last one that it has seen.
    store::write(&folder.join(format!("{EVENTS_PREFIX}.{:.6}.{end}", now())), &bytes)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_keep_their_own_times_and_are_never_written_twice() {
        let folder = tempfile::tempdir().unwrap();
        let records = [(1, 100.0), (2, 250.0)].map(|(step, time)| {
            Record::from_iter([("step".into(), step.into()), (TIME.into(), time.into())])
        });
        let write_again = || {
            write(folder.path(), &records, 0).unwrap();
            store::pattern::find(folder.path(), &event_files())
        };
        let (first, second) = (write_again(), write_again());
        assert!(second.len() == 1 && second != first, "{first:?} then {second:?}");

        let bytes = std::fs::read(&second[0]).unwrap();
        let (mut rest, mut events) = (&bytes[..], Vec::new());
        while let Some(&length) = rest.first_chunk() {
            let end = 12 + u64::from_le_bytes(length) as usize;
            let event = Event::decode(&rest[12..end]).unwrap();
            events.push((event.step, event.wall_time));
            rest = &rest[end + 4..];
        }
        assert_eq!(events, [(0, 100.0), (1, 100.0), (2, 250.0)]);
        assert!(read_metrics(folder.path()).unwrap().iter().all(|record| record.len() == 1));
    }
}

//! Metrics, as JSON Lines and as TensorBoard event files.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use serde_json::{Map, Value};

use crate::{
    Error, Result, store,
    tensorboard::{self, EVENTS_PREFIX},
};

pub(super) const METRICS_FILE: &str = "metrics.jsonl";
pub(super) const EVENTS_FOLDER: &str = "tensorboard";
/// The key under which a record holds its time until it is written, in seconds since 1970.
pub(super) const TIME: &str = "wall_time";
/// The keys of a record that holds no figures from validation or a review.
pub(super) const COMMON: [&str; 5] = ["step", "samples", "learning_rate", "train_loss", TIME];

/// The figures of one step, by name. `step` is always among them.
pub(crate) type Record = Map<String, Value>;

pub(crate) fn read_metrics(folder: &Path) -> Result<Vec<Record>> {
    let path = folder.join(METRICS_FILE);
    let text = store::read_text(&path, 1 << 28)?;
    // A line that a crash cut short has no end.
    (text.split_inclusive('\n').filter(|line| line.ends_with('\n')))
        .map(|line| serde_json::from_str(line).map_err(|cause| Error::in_file(&path, cause)))
        .map(|record| record.map(store::migrations::record))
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

/// A run's two metrics files, open for more records.
///
/// Records are appended, so that `tail -f` and TensorBoard can follow them. The checkpoint holds them
/// too, and each attempt begins by writing both files anew from it. That drops the steps that will be
/// taken again, and anything that a crash cut short.
pub(super) struct Log {
    /// The JSON Lines and the events.
    files: [(PathBuf, File); 2],
}

impl Log {
    pub fn begin(folder: &Path, records: &[Record]) -> Result<Self> {
        let opening = tensorboard::opening(records.first().map_or_else(now, time_of));
        let lines = records.iter().flat_map(line).collect();
        let events = opening.into_iter().chain(records.iter().flat_map(event)).collect();
        for earlier in store::pattern::find(folder, &event_files()) {
            store::remove(&earlier)?;
        }
        let begin = |name: String, bytes: Vec<u8>| {
            let path = folder.join(name);
            store::write(&path, &bytes)?;
            let file = File::options().append(true).open(&path);
            Ok::<_, Error>((path.clone(), file.map_err(Error::io("write", &path))?))
        };
        // TensorBoard reads only names that sort after the last one that it has seen.
        let name = format!("{EVENTS_FOLDER}/{EVENTS_PREFIX}.{:.6}.minolab", now());
        Ok(Self { files: [begin(METRICS_FILE.into(), lines)?, begin(name, events)?] })
    }

    pub fn add(&mut self, record: &Record) -> Result<()> {
        (self.files.iter_mut().zip([line(record), event(record)])).try_for_each(
            |((path, file), bytes)| file.write_all(&bytes).map_err(Error::io("write", path)),
        )
    }

    /// Flushes both files to the disk, after which the checkpoint is not needed to restore them.
    pub fn finish(&self) -> Result<()> {
        (self.files.iter())
            .try_for_each(|(path, file)| file.sync_data().map_err(Error::io("write", path)))
    }
}

fn time_of(record: &Record) -> f64 {
    record.get(TIME).and_then(Value::as_f64).unwrap_or_else(now)
}

fn line(record: &Record) -> Vec<u8> {
    let mut record = record.clone();
    record.shift_remove(TIME);
    format!("{}\n", Value::from(record)).into()
}

fn event(record: &Record) -> Vec<u8> {
    let figures = record.iter().filter(|(tag, _)| *tag != "step" && *tag != TIME);
    let figures = figures.filter_map(|(tag, value)| Some((&**tag, value.as_f64()?)));
    let step = record.get("step").and_then(Value::as_i64).unwrap_or_default();
    tensorboard::scalars(time_of(record), step, figures)
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::tensorboard::Event;

    #[test]
    fn events_keep_their_own_times_and_are_never_written_twice() {
        let folder = tempfile::tempdir().unwrap();
        let records = [(1, 100.0), (2, 250.0)].map(|(step, time)| {
            Record::from_iter([("step".into(), step.into()), (TIME.into(), time.into())])
        });
        let write_again = || {
            Log::begin(folder.path(), &records[..1]).unwrap().add(&records[1]).unwrap();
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
        let lines = std::fs::read_to_string(folder.path().join(METRICS_FILE)).unwrap();
        assert_eq!(lines, "{\"step\":1}\n{\"step\":2}\n");
    }
}

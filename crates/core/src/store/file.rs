//! Reading files within limits, and the one way to write a file.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    thread,
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// The largest JSON file read: room for the manifest of ten billion rows.
pub(crate) const MAX_JSON_BYTES: u64 = 64 << 20;
/// This release of minolab.
pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// Marks a file that is still being written.
const UNFINISHED: &str = ".unfinished-";

/// A kind of stored file and the newest version of it that this build knows.
#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    pub version: u64,
}

impl Format {
    /// `body`'s keys, after the format's name and version.
    pub fn stamp(self, body: &impl Serialize) -> Value {
        #[derive(Serialize)]
        struct Stamped<'a, T> {
            format: &'a str,
            version: u64,
            #[serde(flatten)]
            body: &'a T,
        }
        to_json(&Stamped { format: self.name, version: self.version, body })
    }

    /// The same, with the release that wrote it. Parquet files go without, since a dataset is known by
    /// their checksums; the JSON beside them names the release.
    pub fn signed(self, body: &impl Serialize) -> Value {
        let mut document = self.stamp(body);
        if let Some(keys) = document.as_object_mut() {
            keys.shift_insert(2, "release".into(), RELEASE.into());
        }
        document
    }
}

/// Going through text keeps an f32 short: 0.1 and not 0.10000000149011612.
pub fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_string(value)
        .and_then(|text| serde_json::from_str(&text))
        .expect("stored structs have string keys")
}

/// Checks that `document` is of `format`, in a version that this build can read.
pub(crate) fn check_format(document: &Value, format: Format) -> Result<(), String> {
    if document["format"] != format.name {
        return Err(format!(
            "its \"format\" is {} where \"{}\" is needed",
            document["format"], format.name
        ));
    }
    match document["version"].as_u64() {
        Some(version) if version > format.version => Err(format!(
            "it has format version {version}, and this minolab reads up to {}; upgrade minolab",
            format.version
        )),
        Some(1..) => Ok(()),
        _ => Err("its \"version\" must be a whole number from 1".into()),
    }
}

/// Parses a stamped JSON document.
pub fn from_json<T: DeserializeOwned>(text: &str, format: Format) -> Result<T, String> {
    let mut document: Value =
        serde_json::from_str(text).map_err(|cause| format!("not valid JSON: {cause}"))?;
    check_format(&document, format)?;
    super::migrations::update(format.name, &mut document);
    serde_json::from_value(document).map_err(|cause| cause.to_string())
}

fn bytes_from(source: impl Read, name: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).map_err(Error::io("read", name))?;
    if bytes.len() as u64 > limit {
        return Err(too_large(name, limit));
    }
    Ok(bytes)
}

fn too_large(path: &Path, limit: u64) -> Error {
    Error::in_file(path, format!("larger than the limit of {limit} bytes for this kind of file"))
}

fn open(path: &Path, limit: u64) -> Result<File> {
    let file = File::open(path).map_err(Error::io("read", path))?;
    if file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > limit) {
        return Err(too_large(path, limit));
    }
    Ok(file)
}

/// Reads a file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    bytes_from(open(path, limit)?, path, limit)
}

/// Reads UTF-8 text, or UTF-16 with a byte-order mark as Windows tools save it.
pub fn text_from(source: impl Read, name: &Path, limit: u64) -> Result<String> {
    let bytes = bytes_from(source, name, limit)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::in_file(name, "not text; save it as UTF-8")),
    }
}

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    text_from(open(path, limit)?, path, limit)
}

pub fn read_json<T: DeserializeOwned>(path: &Path, format: Format) -> Result<T> {
    from_json(&read_text(path, MAX_JSON_BYTES)?, format)
        .map_err(|cause| Error::in_file(path, cause))
}

/// Whether `path` holds a version of `format` that only a later release can read.
pub fn is_newer(path: &Path, format: Format) -> bool {
    let document = read_json::<Value>(path, Format { version: u64::MAX, ..format });
    document.is_ok_and(|document| document["version"].as_u64() > Some(format.version))
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// Flushes a folder's list of names, without which a new name may not outlast a loss of power.
fn sync_folder(folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Windows and some network file systems cannot.
        Err(cause) if matches!(cause.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Ok(())
        }
        outcome => outcome,
    }
}

pub(crate) fn create_folder(path: &Path) -> Result<()> {
    let is_new = |folder: &&Path| *folder != Path::new("") && !folder.exists();
    let new: Vec<_> = path.ancestors().take_while(is_new).collect();
    fs::create_dir_all(path)
        .and_then(|()| new.iter().try_for_each(|folder| sync_folder(folder_of(folder))))
        .map_err(Error::io("create the folder", path))
}

/// Writes aside, flushes to the disk and renames, so `path` is always whole: old or new.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = folder_of(path);
    create_folder(folder)?;
    let attempt = || {
        let mut file = tempfile::Builder::new().prefix(UNFINISHED).make_in(folder, begin_aside)?;
        file.as_file_mut().write_all(bytes)?;
        file.as_file().sync_data()?;
        // The standard library's rename can replace a file that a reader holds open on Windows.
        patiently(|| fs::rename(file.path(), path))?;
        file.disable_cleanup(true);
        sync_folder(folder)
    };
    attempt().map_err(Error::io("write", path))
}

/// Tries again for about a second while it is denied. On Windows, a reader or a virus scanner can
/// keep a file from being replaced for a moment.
fn patiently(mut attempt: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    const SHARING_VIOLATION: i32 = 32;
    let is_denied = |cause: &io::Error| {
        cause.kind() == io::ErrorKind::PermissionDenied
            || (cfg!(windows) && cause.raw_os_error() == Some(SHARING_VIOLATION))
    };
    for doublings in 0..10 {
        match attempt() {
            Err(cause) if is_denied(&cause) => thread::sleep(Duration::from_millis(1 << doublings)),
            outcome => return outcome,
        }
    }
    attempt()
}

/// Creates a file to write aside, locked so that [`remove_unfinished_files`] knows that its writer is alive.
fn begin_aside(path: &Path) -> io::Result<File> {
    // A plain new file, unlike tempfile's own, is as readable as the user's other files.
    let file = File::create_new(path)?;
    // Where there are no locks, nothing is swept.
    let swept_before_locked = file.lock().is_ok() && !path.exists();
    // This error makes tempfile try another name.
    if swept_before_locked { Err(io::ErrorKind::AlreadyExists.into()) } else { Ok(file) }
}

/// Removes what killed writers left aside in `folder`. Nothing reads those files, so failure is
/// harmless.
pub fn remove_unfinished_files(folder: &Path) {
    for path in super::pattern::find(folder, &format!("{UNFINISHED}*")) {
        if path.is_file()
            && let Ok(file) = File::options().write(true).open(&path)
            && file.try_lock().is_ok()
        {
            let _ = fs::remove_file(path);
        }
    }
}

pub fn write_json(path: &Path, format: Format, body: &impl Serialize) -> Result<()> {
    write(path, format!("{:#}\n", format.signed(body)).as_bytes())
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("remove", path)(cause))
        }
        _ => Ok(()),
    }
}

/// Removes a folder unless something is left in it.
pub(crate) fn remove_if_empty(folder: &Path) {
    let _ = fs::remove_dir(folder);
}

/// SHA-256 in hexadecimal.
pub fn checksum(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

pub fn file_checksum(path: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    File::open(path)
        .and_then(|mut file| io::copy(&mut file, &mut hasher))
        .map_err(Error::io("read", path))?;
    Ok(format!("{:x}", hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_a_reader_holds_is_replaced_once_it_can_be() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        write(&path, b"old").unwrap();
        let reader = File::open(&path).unwrap();
        write(&path, b"new").unwrap();
        assert_eq!(io::read_to_string(reader).unwrap(), "old");
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

        use io::ErrorKind::{PermissionDenied, StorageFull};
        for (kind, failures, tries) in [(PermissionDenied, 3, 4), (StorageFull, 3, 1)] {
            let mut made = 0;
            let outcome = patiently(|| {
                made += 1;
                if made > failures { Ok(()) } else { Err(kind.into()) }
            });
            assert_eq!((made, outcome.is_ok()), (tries, tries > failures));
        }
    }

    #[test]
    fn a_sweep_spares_a_file_whose_writer_is_alive() {
        let folder = tempfile::tempdir().unwrap();
        let [live, dead] = ["a", "b"].map(|name| folder.path().join(format!("{UNFINISHED}{name}")));
        let _writing = begin_aside(&live).unwrap();
        fs::write(&dead, "half").unwrap();
        remove_unfinished_files(folder.path());
        assert!(live.exists() && !dead.exists());
    }
}

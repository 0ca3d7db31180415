//! Relative paths in which `*` stands for any text in a name, and `#` for a number such as `4e-3`.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// The existing paths below `folder` that fit `pattern`, which cannot lead out of it.
pub fn find(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![folder.to_owned()];
    for component in Path::new(pattern).components() {
        let Component::Normal(name) = component else { return Vec::new() };
        let pattern = name.as_encoded_bytes();
        found = match pattern.contains(&b'*') || pattern.contains(&b'#') {
            true => (found.iter().flat_map(fs::read_dir).flatten().flatten())
                .filter(|entry| fits(pattern, entry.file_name().as_encoded_bytes()))
                .map(|entry| entry.path())
                .collect(),
            false => {
                found.iter().map(|path| path.join(name)).filter(|path| path.exists()).collect()
            }
        };
    }
    found.retain(|path| path != folder);
    found
}

fn fits(pattern: &[u8], name: &[u8]) -> bool {
    match pattern {
        [] => name.is_empty(),
        [b'*', rest @ ..] => (0..=name.len()).any(|taken| fits(rest, &name[taken..])),
        [b'#', rest @ ..] => {
            let most = name.iter().take_while(|byte| b"0123456789.e-".contains(byte)).count();
            (1..=most).any(|taken| name[taken - 1].is_ascii_digit() && fits(rest, &name[taken..]))
        }
        [first, rest @ ..] => name.first() == Some(first) && fits(rest, &name[1..]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_find_their_files_and_stay_in_the_folder() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("out");
        for name in ["a/lr-4e-3", "a/lr-4e-3-copy", "a/lr-", "b/lr-0.5", "../outside"] {
            crate::store::write(&folder.join(name), b"").unwrap();
        }
        let mut found = find(&folder, "*/lr-#");
        found.sort();
        assert_eq!(found, [folder.join("a/lr-4e-3"), folder.join("b/lr-0.5")]);
        for pattern in ["../outside", &root.path().join("outside").display().to_string(), "", "."] {
            assert!(find(&folder, pattern).is_empty(), "{pattern}");
        }
    }
}

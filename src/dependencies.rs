//! The files that a compiler reads besides the source, so that no output replaces one.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// Where the user's own flags ask clang to write its rule. It writes only one.
pub(crate) fn users_rule(flags: &[OsString]) -> Option<PathBuf> {
    let at = flags.iter().rposition(|flag| flag.as_encoded_bytes().starts_with(b"-MF"))?;
    let joined = &flags[at].as_encoded_bytes()["-MF".len()..];
    Some(if joined.is_empty() { flags.get(at + 1)?.clone() } else { OsString::from_vec(joined.to_vec()) }.into())
}

/// The prerequisites of the one rule that clang's `-MD` writes.
pub(crate) fn from_make_rule(rule: &[u8]) -> Vec<PathBuf> {
    let (mut words, mut bytes) = (vec![Vec::new()], rule.iter().copied().peekable());
    while let Some(byte) = bytes.next() {
        let escaped = match byte {
            b'\\' => bytes.next_if(|next| b" #\n".contains(next)),
            b'$' => bytes.next_if_eq(&b'$'),
            _ => None,
        };
        match (escaped, byte) {
            (Some(b'\n'), _) | (None, b' ' | b'\n') => words.push(Vec::new()),
            _ => words.last_mut().expect("there is a word").push(escaped.unwrap_or(byte)),
        }
    }
    words.into_iter().filter(|word| !word.is_empty()).skip(1).map(|word| OsString::from_vec(word).into()).collect()
}

/// flang writes no such rule. This gives the source, and every file that an include line in those may mean.
pub(crate) fn of_fortran(source: &Path, flags: &[OsString]) -> Vec<PathBuf> {
    let flags: Vec<_> = flags.iter().map(|flag| flag.to_string_lossy()).collect();
    let folders: Vec<_> = flags.iter().map(|flag| Path::new(flag.strip_prefix("-I").unwrap_or(flag))).collect();
    let (mut files, mut next) = (vec![source.to_owned()], 0);
    while let Some(file) = files.get(next).cloned() {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
        let lines = text.lines().filter(|line| line.to_ascii_lowercase().contains("include"));
        for name in lines.filter_map(|line| line.split(['"', '\'', '<', '>']).nth(1)) {
            let near = [file.parent(), source.parent(), Some(Path::new("."))].into_iter().flatten();
            for found in near.chain(folders.iter().copied()).filter_map(|folder| folder.join(name).canonicalize().ok())
            {
                if found.is_file() && !files.contains(&found) {
                    files.push(found);
                }
            }
        }
        next += 1;
    }
    files
}

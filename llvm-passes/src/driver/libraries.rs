//! Says which libraries have the functions that a refused request lacks.

use std::path::{Path, PathBuf};
use std::{env, fs};

use indexmap::IndexMap;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

use crate::ir::{demangle, shortened};
use crate::model::Diagnostic;

const MOST_GUESSES: usize = 12;
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/local/lib", "/usr/lib64", "/usr/lib", "/usr/lib/*-linux-gnu"];

/// What a linker has been given. A compiler knows of none.
fn linked_files() -> Vec<PathBuf> {
    let words: Vec<_> = env::args_os().skip(1).filter_map(|word| word.into_string().ok()).collect();
    let after = |option: &'static str| words.iter().filter_map(move |word| word.strip_prefix(option));
    let search = |name| {
        let names = [format!("lib{name}.so"), format!("lib{name}.a")];
        after("-L")
            .flat_map(|folder| names.clone().map(|name| Path::new(folder).join(name)))
            .find(|path| path.is_file())
    };
    let named = words.iter().filter(|word| word.ends_with(".a") || word.ends_with(".o") || word.contains(".so"));
    named.map(PathBuf::from).chain(after("-l").filter_map(search)).collect()
}

/// A library is often named as its functions start, as `libgsl` is.
fn likely_files(symbol: &str) -> Vec<PathBuf> {
    let name = demangle(symbol).to_lowercase();
    let start: String = name.chars().take_while(char::is_ascii_alphanumeric).collect();
    let patterns = SYSTEM_FOLDERS.iter().filter(|_| start.len() > 2).map(|folder| format!("{folder}/lib*{start}*.so"));
    patterns.flat_map(|pattern| glob::glob(&pattern).into_iter().flatten().flatten().take(MOST_GUESSES)).collect()
}

/// Those of the symbols that a library or an object file defines.
fn defined_in<'a>(path: &Path, wanted: &[&'a String]) -> Vec<&'a String> {
    let bytes = fs::read(path).unwrap_or_default();
    let names: Vec<&[u8]> = match (ArchiveFile::parse(&*bytes), object::File::parse(&*bytes)) {
        (Ok(archive), _) => {
            archive.symbols().into_iter().flatten().flatten().flatten().map(|symbol| symbol.name()).collect()
        }
        (_, Ok(file)) => {
            let symbols = file.dynamic_symbols().chain(file.symbols()).filter(|symbol| !symbol.is_undefined());
            symbols.filter_map(|symbol| symbol.name_bytes().ok()).collect()
        }
        _ => Vec::new(),
    };
    wanted.iter().copied().filter(|symbol| names.contains(&symbol.as_bytes())).collect()
}

/// Adds a line to the cause for each library.
pub fn name_missing_bodies(refusal: Diagnostic) -> Diagnostic {
    if refusal.missing.is_empty() {
        return refusal;
    }
    let (mut left, mut groups) = (Vec::from_iter(&refusal.missing), IndexMap::new());
    let candidates: indexmap::IndexSet<_> =
        linked_files().into_iter().chain(left.iter().flat_map(|symbol| likely_files(symbol))).collect();
    for path in candidates {
        let found = if left.is_empty() { break } else { defined_in(&path, &left) };
        left.retain(|symbol| !found.contains(symbol));
        groups.insert(format!(", in {}", path.file_name().unwrap_or_default().display()), found);
    }
    groups.insert(String::new(), if refusal.missing.len() > 1 { left } else { Vec::new() });
    let line = |(place, symbols): (String, Vec<&String>)| {
        let names: Vec<_> = symbols.iter().map(|symbol| format!("`{}`", shortened(&demangle(symbol)))).collect();
        (!names.is_empty()).then(|| format!("\n  without a body{place}: {}", names.join(", ")))
    };
    let lines: String = groups.into_iter().filter_map(line).collect();
    Diagnostic { cause: refusal.cause + &lines, missing: Box::default(), ..refusal }
}

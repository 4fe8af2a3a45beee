//! `adjoin unpack`: the files that belong to an installation, which `cargo install` does not copy.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use adjoin::HEADERS;
use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::{Generator, Shell};
use clap_mangen::Man;

use crate::arguments::Cli;
use crate::output::PendingFile;

const CMAKE_CONFIG: &str = include_str!("../../bindings/cmake/AdjoinConfig.cmake");
const CMAKE_VERSION: &str = include_str!("../../bindings/cmake/AdjoinConfigVersion.cmake.in");

/// Where each shell looks, under a prefix.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/adjoin"),
    (Shell::Zsh, "share/zsh/site-functions/_adjoin"),
    (Shell::Fish, "share/fish/vendor_completions.d/adjoin.fish"),
];

/// A path under a prefix, and its contents.
pub type File = (PathBuf, Vec<u8>);

pub fn unpack(prefix: &Path) -> Result<()> {
    let files: Vec<_> = headers().chain(cmake_package()).chain(help_files()?).collect();
    install(prefix, files.iter().cloned())?;
    files.iter().try_for_each(|(path, _)| Ok(writeln!(io::stdout(), "{}", prefix.join(path).display())?))
}

pub fn headers() -> impl Iterator<Item = File> {
    HEADERS.iter().map(|&(name, text)| (Path::new("include").join(name), text.into()))
}

pub fn is_installed(prefix: &Path, (path, contents): &File) -> bool {
    fs::read(prefix.join(path)).is_ok_and(|existing| existing == *contents)
}

/// Replaces no file unless all can be written.
pub fn install(prefix: &Path, files: impl Iterator<Item = File>) -> Result<()> {
    let stage = |(path, contents): File| {
        let path = prefix.join(path);
        let folder = path.parent().unwrap_or(prefix);
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        PendingFile::new(&path, contents)
    };
    // Rewriting an equal file would make build systems compile everything again.
    let pending: Vec<_> = files.filter(|file| !is_installed(prefix, file)).map(stage).collect::<Result<_>>()?;
    pending.into_iter().try_for_each(PendingFile::commit)
}

fn cmake_package() -> [File; 2] {
    let folder = Path::new("lib/cmake/Adjoin");
    let version = CMAKE_VERSION.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
    [
        (folder.join("AdjoinConfig.cmake"), CMAKE_CONFIG.into()),
        (folder.join("AdjoinConfigVersion.cmake"), version.into()),
    ]
}

/// A man page for the command and for each subcommand, and the completions.
fn help_files() -> io::Result<Vec<File>> {
    let mut command = Cli::command().bin_name("adjoin").disable_help_subcommand(true);
    command.build();
    let mut files = Vec::new();
    for described in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()).chain([&command]) {
        let (page, mut text) = (Man::new(described.clone()), Vec::new());
        page.render(&mut text)?;
        files.push((Path::new("share/man/man1").join(page.get_filename()), text));
    }
    for (shell, path) in COMPLETIONS {
        let mut text = Vec::new();
        shell.try_generate(&command, &mut text)?;
        files.push((path.into(), text));
    }
    Ok(files)
}

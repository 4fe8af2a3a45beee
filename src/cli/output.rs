//! Writes files whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::NamedTempFile;

/// Contents that are ready to take their place. Dropping this leaves no trace.
pub struct PendingFile {
    path: PathBuf,
    contents: Contents,
}

enum Contents {
    /// Beside the destination, since a rename is atomic only within one file system.
    Staged(NamedTempFile),
    /// For standard output, a pipe or a device, which a rename would replace.
    Streamed(Vec<u8>),
}

/// Fails if `output` is one of the files that were read, by any name.
pub fn spare_inputs(output: &Path, inputs: impl IntoIterator<Item: AsRef<Path>>) -> Result<()> {
    let identity =
        |path: &Path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()));
    let Some(target) = identity(output).filter(|_| output != Path::new("-")) else { return Ok(()) };
    let is_input = inputs.into_iter().any(|input| identity(input.as_ref()) == Some(target));
    ensure!(
        !is_input,
        "{} is the source itself, or a file that is read with it: choose another output",
        output.display()
    );
    Ok(())
}

impl PendingFile {
    pub fn new(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        ensure!(!path.is_dir(), "cannot write {}: it is a directory", path.display());
        if path == Path::new("-") || fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Ok(Self { path: path.to_owned(), contents: Contents::Streamed(bytes) });
        }
        // Write through a symbolic link, and leave the link itself alone.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let stage = || {
            let folder = target.parent().unwrap_or(Path::new("."));
            // The umask narrows these, as for any new file.
            let permissions = Permissions::from_mode(0o666);
            let mut file = tempfile::Builder::new().prefix(".adjoin").permissions(permissions).tempfile_in(folder)?;
            if let Ok(old) = fs::metadata(&target) {
                file.as_file().set_permissions(old.permissions())?;
            }
            file.write_all(&bytes).map(|()| file)
        };
        // The error's own text would name the temporary file.
        let file = stage().map_err(|error: io::Error| anyhow!("cannot write {}: {}", path.display(), error.kind()))?;
        Ok(Self { path: target, contents: Contents::Staged(file) })
    }

    pub fn commit(self) -> Result<()> {
        let written = match self.contents {
            Contents::Staged(file) => file.persist(&self.path).map(drop).map_err(|failure| failure.error),
            Contents::Streamed(bytes) if self.path == Path::new("-") => {
                io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())
            }
            Contents::Streamed(bytes) => fs::write(&self.path, bytes),
        };
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

//! `adjoin plugin` and `adjoin flags`.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use adjoin_passes::plugin::{DECLARATIONS_EXTENSION, DIAGNOSE_EXTENSION};
use anyhow::{Context, Result, ensure};

use crate::arguments::{Flags, Host};
use crate::unpack;

pub const RUSTC_LOAD_FLAG: &str = "-Clink-arg=-Wl,--load-pass-plugin=";

const PLUGIN: &str = "adjoin-plugin";

pub fn print_plugin() -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", plugin()?.display())?)
}

/// A link to the plugin, beside which it finds its settings. The folder is named after those, so that a build sees
/// other flags when they change.
fn plugin_with(plugin: &Path, diagnoses: bool, declarations: &str) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (plugin, diagnoses, declarations).hash(&mut hasher);
    let folder = cache()?.join(format!("{:016x}", hasher.finish()));
    let (link, name) = (folder.join(PLUGIN), Path::new(PLUGIN));
    let mut files = vec![(name.with_added_extension(DECLARATIONS_EXTENSION), declarations.into())];
    files.extend(diagnoses.then(|| (name.with_added_extension(DIAGNOSE_EXTENSION), Vec::new())));
    unpack::install(&folder, files.into_iter())?;
    match symlink(plugin, &link) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            Err(error).with_context(|| format!("cannot create {}", link.display()))
        }
        _ => Ok(link),
    }
}

pub fn print_flags(Flags { host, diagnose, declared }: &Flags) -> Result<()> {
    let (path, (text, declarations)) = (plugin()?, declared.read()?);
    let loaded = if *diagnose || !declarations.is_empty() { plugin_with(&path, *diagnose, &text)? } else { path.clone() };
    let plugin = loaded.display();
    let debug = match (declarations.needs_debug_info(), diagnose) {
        (true, _) => " -g",
        (_, true) => " -gline-tables-only",
        _ => "",
    };
    let include = || match header_folder(&path) {
        Ok(folder) => format!(" -I{}", folder.display()),
        Err(error) => {
            eprintln!("warning: these flags will not find adjoin.h: {error:#}");
            String::new()
        }
    };
    let flags = match host {
        Host::Clang => format!("-fpass-plugin={plugin}{debug}{}", include()),
        // A step that only compiles would warn of the linker's flags.
        Host::Lld => format!(
            "-flto -fpass-plugin={plugin}{debug} --start-no-unused-arguments -fuse-ld=lld -Wl,--load-pass-plugin={plugin} \
             --end-no-unused-arguments{}",
            include()
        ),
        Host::Opt => format!("-load-pass-plugin={plugin} -passes=adjoin"),
        Host::Rustc => rustc_flags(&loaded).join(" "),
    };
    Ok(writeln!(io::stdout(), "{flags}")?)
}

/// Make rustc hand the program to its linker as bitcode, and the linker load the plugin.
pub fn rustc_flags(plugin: &Path) -> [String; 2] {
    ["-Clinker-plugin-lto".to_owned(), format!("{RUSTC_LOAD_FLAG}{}", plugin.display())]
}

/// Cargo builds and installs the plugin beside this program.
pub fn plugin() -> Result<PathBuf> {
    let plugin = env::current_exe().context("cannot find this program's own path")?.with_file_name(PLUGIN);
    ensure!(plugin.is_file(), "the plugin is not at {}: install adjoin again with `cargo install`", plugin.display());
    Ok(plugin)
}

/// `cargo install` copies no headers. Unless the installation has them, they are unpacked into the user's cache.
fn header_folder(plugin: &Path) -> Result<PathBuf> {
    let has_headers = |prefix: &&Path| unpack::headers().all(|header| unpack::is_installed(prefix, &header));
    if let Some(prefix) = plugin.ancestors().nth(2).filter(has_headers) {
        return Ok(prefix.join("include"));
    }
    let prefix = cache()?;
    unpack::install(&prefix, unpack::headers())?;
    Ok(prefix.join("include"))
}

fn cache() -> Result<PathBuf> {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = configured.or_else(|| Some(env::home_dir()?.join(".cache"))).context("there is no home folder")?;
    Ok(cache.join("adjoin").join(env!("CARGO_PKG_VERSION")))
}

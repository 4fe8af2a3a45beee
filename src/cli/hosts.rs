//! `adjoin plugin` and `adjoin flags`.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use adjoin::installation;
use adjoin_passes::plugin::{DECLARATIONS_EXTENSION, DIAGNOSE_EXTENSION};
use anyhow::{Context, Result};

use crate::arguments::{Flags, Host};
use crate::compilers::{PLUGIN, Route, own_plugin};
use crate::unpack;

pub const RUSTC_LOAD_FLAG: &str = "-Clink-arg=-Wl,--load-pass-plugin=";

pub fn print_plugin() -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", own_plugin()?.display())?)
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

pub fn print_flags(Flags { host, compiler, diagnose, declared }: &Flags) -> Result<()> {
    let mut route = match (compiler, host) {
        (None, _) => Route::own()?,
        (Some(rustc), Host::Rustc) => Route::for_rustc(rustc)?,
        (Some(clang), _) => Route::for_clang(clang)?,
    };
    let (installed, (text, declarations)) = (route.plugin.clone(), declared.read()?);
    if *diagnose || !declarations.is_empty() {
        route.plugin = plugin_with(&installed, *diagnose, &text)?;
    }
    let plugin = route.plugin.display();
    let debug = match (declarations.needs_debug_info(), diagnose) {
        (true, _) => " -g",
        (_, true) => " -gline-tables-only",
        _ => "",
    };
    // An older clang loads the plugin too late to learn its attributes.
    let attributes = if route.major < 22 { " -imacros adjoin_attributes.h" } else { "" };
    let include = || match header_folder(&installed) {
        Ok(folder) => format!("{attributes} -I{}", folder.display()),
        Err(error) => {
            eprintln!("warning: these flags will not find adjoin.h: {error:#}");
            String::new()
        }
    };
    // A step that only compiles would warn of the linker's flags, and one that only links of the compiler's.
    let quietly = |flags: String| format!("--start-no-unused-arguments {flags} --end-no-unused-arguments");
    let flags = match (host, &route.linker) {
        (Host::Opt, _) => format!("-load-pass-plugin={plugin} -passes=adjoin"),
        (Host::Rustc, _) => rustc_flags(&route).join(" "),
        // Without the plugin, the compiler's passes would inline functions that have rules, and fold shortcuts.
        (_, Some(linker)) => {
            let linking = format!("-fuse-ld=lld --ld-path={} -Wl,--load-pass-plugin={plugin}", linker.display());
            let passes = "-Xclang -disable-llvm-passes -Wl,--lto-newpm-passes=adjoin-and-O2";
            format!("-flto{debug} {}{}", quietly(format!("{linking} {passes}")), include())
        }
        (Host::Clang, None) => format!("-fpass-plugin={plugin}{debug}{}", include()),
        (Host::Lld, None) => {
            let linking = quietly(format!("-fuse-ld=lld -Wl,--load-pass-plugin={plugin}"));
            format!("-flto -fpass-plugin={plugin}{debug} {linking}{}", include())
        }
    };
    Ok(writeln!(io::stdout(), "{flags}")?)
}

/// Make rustc hand the program to its linker as bitcode, and the linker load the plugin.
pub fn rustc_flags(route: &Route) -> Vec<String> {
    let mut flags = vec!["-Clinker-plugin-lto".to_owned(), format!("{RUSTC_LOAD_FLAG}{}", route.plugin.display())];
    if let Some(linker) = &route.linker {
        flags.push(format!("-Clinker={}", installation::clang().display()));
        flags.push(format!("-Clink-arg=--ld-path={}", linker.display()));
    }
    flags
}

/// `cargo install` copies no headers. Unless the installation has them, they are unpacked into the user's cache.
pub fn header_folder(plugin: &Path) -> Result<PathBuf> {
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

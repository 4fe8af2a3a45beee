//! `adjoin plugin` and `adjoin flags`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use adjoin::ADJOIN_H;
use anyhow::{Context, Result, ensure};

use crate::arguments::Host;
use crate::output::PendingFile;

pub fn print_plugin() -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", plugin()?.display())?)
}

pub fn print_flags(host: Host) -> Result<()> {
    let plugin = plugin()?;
    let plugin = plugin.display();
    let include = || match header_folder() {
        Ok(folder) => format!(" -I{}", folder.display()),
        Err(error) => {
            eprintln!("warning: these flags will not find adjoin.h: {error:#}");
            String::new()
        }
    };
    let flags = match host {
        Host::Clang => format!("-fpass-plugin={plugin}{}", include()),
        // A step that only compiles would warn of the linker's flags.
        Host::Lld => format!(
            "-flto --start-no-unused-arguments -fuse-ld=lld -Wl,--load-pass-plugin={plugin} --end-no-unused-arguments{}",
            include()
        ),
        Host::Opt => format!("-load-pass-plugin={plugin} -passes=adjoin"),
        Host::Rustc => format!("-Clinker-plugin-lto -Clink-arg=-Wl,--load-pass-plugin={plugin}"),
    };
    Ok(writeln!(io::stdout(), "{flags}")?)
}

/// Cargo builds and installs the plugin beside this program.
fn plugin() -> Result<PathBuf> {
    let plugin = env::current_exe().context("cannot find this program's own path")?.with_file_name("adjoin-plugin");
    ensure!(plugin.is_file(), "the plugin is not at {}: `cargo build` or `cargo install` adds it", plugin.display());
    Ok(plugin)
}

/// `cargo install` copies no headers, so `adjoin.h` is unpacked into the user's cache.
fn header_folder() -> Result<PathBuf> {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = configured.or_else(|| Some(env::home_dir()?.join(".cache"))).context("there is no home folder")?;
    let folder = cache.join("adjoin").join(env!("CARGO_PKG_VERSION")).join("include");
    let header = folder.join("adjoin.h");
    // Rewriting an equal file would make build systems compile everything again.
    if fs::read_to_string(&header).ok().as_deref() != Some(ADJOIN_H) {
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        PendingFile::new(&header, ADJOIN_H.into())?.commit()?;
    }
    Ok(folder)
}

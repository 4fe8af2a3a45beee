//! `adjoin plugin` and `adjoin flags`.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::arguments::Host;
use crate::unpack;

pub const RUSTC_LOAD_FLAG: &str = "-Clink-arg=-Wl,--load-pass-plugin=";

pub fn print_plugin() -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", plugin()?.display())?)
}

pub fn print_flags(host: Host) -> Result<()> {
    let path = plugin()?;
    let plugin = path.display();
    let include = || match header_folder(&path) {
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
        Host::Rustc => rustc_flags(&path).join(" "),
    };
    Ok(writeln!(io::stdout(), "{flags}")?)
}

/// Make rustc hand the program to its linker as bitcode, and the linker load the plugin.
pub fn rustc_flags(plugin: &Path) -> [String; 2] {
    ["-Clinker-plugin-lto".to_owned(), format!("{RUSTC_LOAD_FLAG}{}", plugin.display())]
}

/// Cargo builds and installs the plugin beside this program.
pub fn plugin() -> Result<PathBuf> {
    let plugin = env::current_exe().context("cannot find this program's own path")?.with_file_name("adjoin-plugin");
    ensure!(plugin.is_file(), "the plugin is not at {}: install adjoin again with `cargo install`", plugin.display());
    Ok(plugin)
}

/// `cargo install` copies no headers. Unless the installation has them, they are unpacked into the user's cache.
fn header_folder(plugin: &Path) -> Result<PathBuf> {
    let has_headers = |prefix: &&Path| unpack::headers().all(|header| unpack::is_installed(prefix, &header));
    if let Some(prefix) = plugin.ancestors().nth(2).filter(has_headers) {
        return Ok(prefix.join("include"));
    }
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = configured.or_else(|| Some(env::home_dir()?.join(".cache"))).context("there is no home folder")?;
    let prefix = cache.join("adjoin").join(env!("CARGO_PKG_VERSION"));
    unpack::install(&prefix, unpack::headers())?;
    Ok(prefix.join("include"))
}

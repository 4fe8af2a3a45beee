//! `adjoin init`: sets up a Cargo workspace, and keeps all else in its files as it is.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use crate::compilers::Route;
use crate::hosts::{RUSTC_LOAD_FLAG, rustc_flags};
use crate::output::PendingFile;
use crate::rustc::TARGET;

pub fn init() -> Result<()> {
    let manifest = workspace_manifest()?;
    let root = manifest.parent().context("the manifest has no folder")?;
    let route = Route::for_rustc(&env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))?;
    // Cargo prefers the old name where it exists.
    let config = if root.join(".cargo/config").is_file() { ".cargo/config" } else { ".cargo/config.toml" };
    let (mut config, mut manifest) = (Settings::read(root, config)?, Settings::read(root, "Cargo.toml")?);
    set_wrapper(&mut config)?;
    set_doctest_flags(&mut config, &route)?;
    set_profiles(&mut manifest)?;
    // A profile in the config overrules the manifest's.
    set_link_time_optimisation(&mut config, Vec::new())?;

    let changed: Vec<_> = [config, manifest].into_iter().filter(|file| !file.changes.is_empty()).collect();
    let pending: Vec<_> = changed.iter().map(|file| file.stage(root)).collect::<Result<_>>()?;
    pending.into_iter().try_for_each(PendingFile::commit)?;
    let mut out = io::stdout();
    if changed.is_empty() {
        writeln!(out, "This project is already set up.")?;
    }
    for file in changed {
        file.changes.iter().try_for_each(|change| writeln!(out, "{}: {change}", file.name))?;
    }
    Ok(())
}

/// Only the root's profiles count.
fn workspace_manifest() -> Result<PathBuf> {
    let output = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["locate-project", "--workspace", "--message-format=plain"])
        .output()
        .context("cannot run cargo")?;
    let [path, cause] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(
        output.status.success(),
        "`adjoin init` needs a Cargo project: {}",
        cause.trim().replacen("error: ", "", 1)
    );
    Ok(path.trim_end().into())
}

fn set_wrapper(config: &mut Settings) -> Result<()> {
    let key = ["build", "rustc-workspace-wrapper"];
    if let Some(other) = config.get(&key).and_then(Item::as_str).filter(|path| !Path::new(path).ends_with("adjoin")) {
        bail!(
            "{} already has {other} as its {}\n  fix: move that to build.rustc-wrapper, which works beside adjoin",
            config.name,
            key.join(".")
        );
    }
    let program = env::current_exe().context("cannot find this program's own path")?;
    config.set(&key, program.to_str().context("this program's path is not UTF-8")?.into())
}

/// Cargo runs rustdoc without the wrapper.
fn set_doctest_flags(config: &mut Settings, route: &Route) -> Result<()> {
    // Flags for the target hide those for every build.
    let (for_target, for_all) = (["target", TARGET, "rustdocflags"], ["build", "rustdocflags"]);
    let key: &[&str] = if config.get(&for_target).is_some() { &for_target } else { &for_all };
    let mut flags = match config.get(key).and_then(Item::as_value) {
        None => Array::new(),
        Some(Value::Array(flags)) => flags.clone(),
        Some(Value::String(flags)) => flags.value().split_whitespace().collect(),
        Some(_) => bail!("{} in {} is not a list of flags", key.join("."), config.name),
    };
    let wanted = rustc_flags(route);
    let is_stale = |flag: &str| {
        flag.starts_with(RUSTC_LOAD_FLAG) && flag.contains("/adjoin-plugin") && !wanted.iter().any(|new| new == flag)
    };
    flags.retain(|flag| !flag.as_str().is_some_and(is_stale));
    for flag in &wanted {
        if !flags.iter().any(|old| old.as_str() == Some(flag)) {
            flags.push(flag);
        }
    }
    config.set(key, flags.into())
}

fn set_link_time_optimisation(file: &mut Settings, mut profiles: Vec<String>) -> Result<()> {
    // The others inherit the setting, unless they have their own.
    let written = file.get(&["profile"]).and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter);
    profiles.extend(written.filter(|(_, profile)| profile.get("lto").is_some()).map(|(name, _)| name.to_owned()));
    for profile in &profiles {
        let key = ["profile", profile, "lto"];
        if file.get(&key).and_then(Item::as_bool) != Some(true) {
            file.set(&key, "fat".into())?;
        }
    }
    Ok(())
}

fn set_profiles(manifest: &mut Settings) -> Result<()> {
    set_link_time_optimisation(manifest, vec!["dev".to_owned(), "release".to_owned()])?;
    // A refusal needs these to name the user's line.
    let key = ["profile", "release", "debug"];
    if manifest.get(&key).is_none() {
        manifest.set(&key, "line-tables-only".into())?;
    }
    Ok(())
}

/// A TOML file, and what has been changed in it.
struct Settings {
    name: &'static str,
    document: DocumentMut,
    /// The document itself prints without these.
    has_crlf: bool,
    changes: Vec<String>,
}

impl Settings {
    fn read(root: &Path, name: &'static str) -> Result<Self> {
        let text = match fs::read_to_string(root.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.with_context(|| format!("cannot read {name}"))?,
        };
        let document = text.parse().with_context(|| format!("cannot parse {name}"))?;
        Ok(Self { name, document, has_crlf: text.contains("\r\n"), changes: Vec::new() })
    }

    fn get(&self, key: &[&str]) -> Option<&Item> {
        key.iter().try_fold(self.document.as_item(), |item, part| item.get(part))
    }

    fn set(&mut self, key: &[&str], mut value: Value) -> Result<()> {
        let bare = |value: &Value| value.clone().decorated("", "").to_string();
        let mut change = format!("set {} = {}", key.join("."), bare(&value));
        if let Some(old) = self.get(key).and_then(Item::as_value) {
            if bare(old) == bare(&value) || old.as_str().is_some_and(|old| Some(old) == value.as_str()) {
                return Ok(());
            }
            change += &format!(" (was {})", bare(old));
            // Keeps a comment on the same line.
            *value.decor_mut() = old.decor().clone();
        }
        let (last, parents) = key.split_last().expect("a key has a part");
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for parent in parents {
            let mut headless = Table::new();
            headless.set_implicit(true);
            if !table.contains_key(parent) {
                table.insert(parent, headless.into());
            }
            let inner = table.get_mut(parent).and_then(Item::as_table_like_mut);
            table = inner.with_context(|| format!("{parent} in {} is not a table", self.name))?;
        }
        // Assigning, unlike inserting, keeps a comment above the key.
        *table.entry(last).or_insert(Item::None) = value.into();
        self.changes.push(change);
        Ok(())
    }

    fn stage(&self, root: &Path) -> Result<PendingFile> {
        let path = root.join(self.name);
        let folder = path.parent().unwrap_or(root);
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let text = self.document.to_string();
        let text = if self.has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text };
        PendingFile::new(&path, text.into())
    }
}

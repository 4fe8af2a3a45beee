//! What a user tells the plugin, other than in the source.
//!
//! Hosts share no flag that reaches a plugin. So `adjoin flags` names a link to the plugin, in a folder that has the
//! settings as files. Variables of the environment do the same, where no flag can be added.

use std::env;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::ir::plugin_path;
use crate::known::declared::outside::Declarations;
use crate::model::{Diagnostic, Form, Lie};

/// Each is added to the name of the link. The first file only has to be there.
pub const DIAGNOSE_EXTENSION: &str = "diagnose";
pub const DECLARATIONS_EXTENSION: &str = "declarations";

pub struct Settings {
    pub form: Form,
    pub declarations: Declarations,
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| value == "1")
}

/// Reads `KIND:LINE`.
fn lie_from(text: &str) -> Option<Lie> {
    let (kind, line) = text.split_once(':')?;
    let line = line.parse().ok()?;
    match kind {
        "values" => Some(Lie::Values { line }),
        "memory" => Some(Lie::Memory { line }),
        "objects" => Some(Lie::Objects { line }),
        "offsets" => Some(Lie::Offsets { line }),
        _ => None,
    }
}

impl Settings {
    pub fn read() -> Result<Self, Diagnostic> {
        let beside = |extension| plugin_path().with_added_extension(extension);
        let named = env::var_os("ADJOIN_DECLARATIONS").filter(|path| !path.is_empty()).map(PathBuf::from);
        let mut text = String::new();
        for path in [beside(DECLARATIONS_EXTENSION)].iter().chain(&named) {
            match fs::read_to_string(path) {
                Ok(lines) => text.extend([lines.trim_start_matches('\u{feff}'), "\n"]),
                Err(error) if error.kind() == ErrorKind::NotFound && Some(path) != named.as_ref() => {}
                Err(error) => {
                    let cause = format!("cannot read the declarations in {}: {error}", path.display());
                    return Err(Diagnostic::bad_request(cause, "name a text file in UTF-8, by its absolute path"));
                }
            }
        }
        let form = Form {
            checks_analysis: is_set("ADJOIN_CHECK_ANALYSIS"),
            diagnoses: is_set("ADJOIN_DIAGNOSE") || beside(DIAGNOSE_EXTENSION).exists(),
            lie: env::var("ADJOIN_TEST_LIE").ok().and_then(|text| lie_from(&text)),
            ..Form::default()
        };
        Ok(Self { form, declarations: text.parse()? })
    }
}

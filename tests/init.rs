//! What `adjoin init` does to a project's files.

mod common;

use common::{ADJOIN, PLUGIN, Scratch};

const PACKAGE: &str = "[package]\nname = \"user\"\nedition = \"2024\"\n";

fn project(manifest: &str, config: Option<&str>) -> Scratch {
    let scratch = Scratch::with(&[("Cargo.toml", manifest), ("src/main.rs", "fn main() {}")]);
    if let Some(config) = config {
        scratch.write(".cargo/config.toml", config);
    }
    scratch
}

fn flags() -> String {
    format!(r#""-Clinker-plugin-lto", "-Clink-arg=-Wl,--load-pass-plugin={PLUGIN}""#)
}

#[test]
fn a_new_project_is_told_of_each_change_and_a_second_run_makes_none() {
    let scratch = project(PACKAGE, None);
    let expected = format!(
        r#".cargo/config.toml: set build.rustc-workspace-wrapper = "{ADJOIN}"
.cargo/config.toml: set build.rustdocflags = [{}]
Cargo.toml: set profile.dev.lto = "fat"
Cargo.toml: set profile.release.lto = "fat"
Cargo.toml: set profile.release.debug = "line-tables-only"
"#,
        flags()
    );
    assert_eq!(scratch.run("adjoin init").succeeds(), expected);
    let profiles = "\n[profile.dev]\nlto = \"fat\"\n\n[profile.release]\nlto = \"fat\"\ndebug = \"line-tables-only\"\n";
    assert_eq!(scratch.run("adjoin init").succeeds(), "This project is already set up.\n");
    assert_eq!(scratch.read("Cargo.toml"), format!("{PACKAGE}{profiles}"));
}

#[test]
fn settings_and_comments_are_kept() {
    let profiles = "\n[profile.dev]\nlto = true\n\n[profile.release]\n# Above.\nlto = \"thin\" # Beside.\ndebug = 2\n\n\
                    [profile.bench]\nlto = \"thin\"\n\n[profile.test]\nopt-level = 1\n";
    let config = "# Mine.\n[build]\nrustflags = [\"-Ctarget-cpu=native\"]\nrustdocflags = \"--cfg docs\"\n";
    let scratch = project(&format!("{PACKAGE}{profiles}"), Some(config));
    let report = scratch.run("adjoin init").succeeds();
    assert!(report.contains(r#"set profile.bench.lto = "fat" (was "thin")"#), "{report}");
    assert_eq!(scratch.read("Cargo.toml"), format!("{PACKAGE}{}", profiles.replace("thin", "fat")));
    let config = config.replace("\"--cfg docs\"", &format!(r#"["--cfg", "docs", {}]"#, flags()));
    assert_eq!(scratch.read(".cargo/config.toml"), format!("{config}rustc-workspace-wrapper = \"{ADJOIN}\"\n"));
}

#[test]
fn inline_tables_stay_inline() {
    let scratch = project(&format!("profile = {{ dev = {{ opt-level = 1 }} }}\n{PACKAGE}"), None);
    scratch.run("adjoin init").succeeds();
    let first_line = scratch.read("Cargo.toml").lines().next().unwrap().replace(' ', "");
    assert_eq!(first_line, r#"profile={dev={opt-level=1,lto="fat"},release={lto="fat",debug="line-tables-only"}}"#);
}

#[test]
fn the_paths_of_another_installation_are_replaced() {
    let config = |program: &str, flags: &str| {
        format!(
            "[build]\nrustc-workspace-wrapper = \"{program}\"\n\
             [target.x86_64-unknown-linux-gnu]\nrustdocflags = [{flags}]\n"
        )
    };
    let old = config("/old/adjoin", &flags().replace(PLUGIN, "/old/adjoin-plugin"));
    let scratch = project(PACKAGE, Some(&old));
    scratch.run("adjoin init").succeeds();
    assert_eq!(scratch.read(".cargo/config.toml"), config(ADJOIN, &flags()));
}

#[test]
fn a_member_sets_up_the_root_of_its_workspace() {
    let root = "[workspace]\nmembers = [\"user\"]\n";
    let scratch = Scratch::with(&[("Cargo.toml", root), ("user/Cargo.toml", PACKAGE), ("user/src/lib.rs", "")]);
    scratch.run("cd user/src && adjoin init").succeeds();
    assert!(scratch.read("Cargo.toml").contains("lto") && scratch.read(".cargo/config.toml").contains(ADJOIN));
    assert_eq!(scratch.read("user/Cargo.toml"), PACKAGE);
}

#[test]
fn a_project_that_cannot_be_set_up_is_left_alone() {
    Scratch::with(&[]).run("adjoin init").fails_with(&["needs a Cargo project"]);
    let other = "[build]\nrustc-workspace-wrapper = \"sccache\"\n";
    for (config, message) in [(other, "build.rustc-wrapper"), ("[build", "config"), ("build = 3", "build")] {
        let scratch = project(PACKAGE, Some(config));
        scratch.run("adjoin init").fails_with(&[message]);
        assert_eq!([scratch.read("Cargo.toml"), scratch.read(".cargo/config.toml")], [PACKAGE, config]);
    }
}

#[test]
fn a_file_keeps_its_mode_and_its_line_ends() {
    let scratch = project(&PACKAGE.replace('\n', "\r\n"), Some("[build]\njobs = 1\n"));
    scratch.run("umask 022; chmod 600 .cargo/config.toml; adjoin init").succeeds();
    assert_eq!(scratch.run("stat -c %a .cargo/config.toml").succeeds(), "600\n");
    let manifest = scratch.read("Cargo.toml");
    assert!(manifest.contains("lto") && manifest.split_inclusive('\n').all(|line| line.ends_with("\r\n")));
    assert!(!scratch.read(".cargo/config.toml").contains('\r'));
}

#[test]
fn a_profile_in_the_config_is_set_too() {
    let scratch = project(PACKAGE, Some("[profile.release]\nlto = \"thin\"\n"));
    scratch.run("adjoin init").succeeds();
    assert!(scratch.read(".cargo/config.toml").contains("[profile.release]\nlto = \"fat\""));
}

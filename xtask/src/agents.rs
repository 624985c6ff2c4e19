//! Builds guests from source.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools::{self, WASM, target};

/// Guests that live side by side, and are built into one folder under `target`.
pub struct Collection {
    pub source: &'static str,
    into: &'static str,
    /// Members of this workspace.
    pub rust: &'static [&'static str],
    /// Projects for `agentyard build`, each named `...-LANGUAGE`.
    pub projects: &'static [&'static str],
}

pub const EXAMPLES: Collection = Collection {
    source: "guest-examples",
    into: "agents",
    rust: &["conformance", "echo", "ordering", "probe", "shop/supervisor"],
    projects: &[
        "echo-js",
        "echo-py",
        "echo-go",
        "fetch-go",
        "echo-c",
        "fetch-c",
        "assistant-py",
        "shop/cart-js",
        "shop/search-py",
    ],
};

pub const TEST_GUESTS: Collection = Collection {
    source: "tests/guests",
    into: "test-guests",
    rust: &["behaviour-rs", "hostile", "toolbox"],
    projects: &["behaviour-js", "behaviour-py", "behaviour-go", "behaviour-c"],
};

/// The names that a language goes by; projects end in the first.
const LANGUAGES: [&[&str]; 5] = [&["rust"], &["js", "ts"], &["py", "python"], &["go"], &["c"]];

/// A guest is named after its own folder.
fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn package_flags(packages: &[&str]) -> Vec<String> {
    packages.iter().map(|package| format!("--package={}", name_of(package))).collect()
}

impl Collection {
    /// With no `languages`, builds all. `host` gives the `agentyard` binary, which only projects need.
    pub fn build(
        &self,
        sh: &Shell,
        languages: &[impl AsRef<str>],
        host: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<()> {
        let suffix = |given: &str| {
            let known = LANGUAGES.iter().find(|names| names.contains(&given));
            known.map(|names| names[0]).with_context(|| format!("{given:?} is not one of rust, ts, js, python, go, c"))
        };
        let chosen = languages.iter().map(|given| suffix(given.as_ref())).collect::<Result<Vec<_>>>()?;
        let is_chosen = |language: &str| chosen.is_empty() || chosen.contains(&language);

        if is_chosen("rust") {
            tools::wasm_target(sh)?;
            let flags = package_flags(self.rust);
            cmd!(sh, "cargo build --locked --target {WASM} --profile guest {flags...}").run()?;
            let built = |name: &str| target(sh).join(format!("{WASM}/guest/{}.wasm", name_of(name).replace('-', "_")));
            self.rust.iter().try_for_each(|name| self.collect(sh, name, &built(name)))?;
        }
        let projects: Vec<_> =
            self.projects.iter().filter(|name| name.rsplit('-').next().is_some_and(is_chosen)).collect();
        if projects.is_empty() {
            return Ok(());
        }
        if is_chosen("go") {
            tools::go(sh)?;
        }
        let host = host()?;
        for name in projects {
            let project = Path::new(self.source).join(name);
            // For C, the compiler's warnings are the linter.
            cmd!(sh, "{host} build {project}").env("CFLAGS", "-Wextra -Werror").run()?;
            self.collect(sh, name, &project.join(format!("{}.wasm", name_of(name))))?;
        }
        Ok(())
    }

    /// Copies a component, and its grant if it has one.
    fn collect(&self, sh: &Shell, path: &str, component: &Path) -> Result<()> {
        let (into, name) = (sh.create_dir(target(sh).join(self.into))?, name_of(path));
        sh.copy_file(component, into.join(format!("{name}.wasm")))?;
        let grant = format!("{}/{path}/{name}.toml", self.source);
        if sh.path_exists(&grant) {
            sh.copy_file(grant, into)?;
        }
        Ok(())
    }
}

//! The templates, SDKs and WIT that are built into the binary, so that no package of ours need be published.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::ValueEnum;
use include_dir::{Dir, DirEntry, include_dir};

use super::{Language, Project, bindings};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");
static SDKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/embedded");
pub static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/wit");

pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// The files of `dir`, as they would lie under `into`.
fn unpack(dir: &Dir, into: &str) -> Files {
    let (mut files, mut left) = (Files::new(), Vec::from_iter(dir.entries()));
    while let Some(entry) = left.pop() {
        match entry {
            DirEntry::Dir(inner) => {
                left.extend(inner.entries().iter().filter(|_| !inner.path().ends_with("__pycache__")))
            }
            DirEntry::File(file) => {
                let relative = file.path().strip_prefix(dir.path()).expect("it is inside");
                files.insert(Path::new(into).join(relative), file.contents().into());
            }
        }
    }
    files
}

fn built_in(root: &Dir, name: &str, into: &str) -> Files {
    unpack(root.get_dir(name).expect("every language has its folder"), into)
}

/// Leaves a file that is already right alone, so that build tools see no change.
fn write(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    let written = std::fs::create_dir_all(path.with_file_name("")).and_then(|()| std::fs::write(path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}

impl Project {
    pub(super) fn write_template(&self) -> anyhow::Result<()> {
        let language = self.language.to_possible_value().expect("none is hidden");
        let fill = |text: &str| text.replace("{{name}}", self.name.as_str());
        for (path, bytes) in
            built_in(&TEMPLATES, "common", "").into_iter().chain(built_in(&TEMPLATES, language.get_name(), ""))
        {
            // `.in` keeps Cargo and Git from acting on a template's own files.
            let path = self.folder.join(fill(path.to_string_lossy().trim_end_matches(".in")));
            write(&path, fill(str::from_utf8(&bytes)?).as_bytes())?;
        }
        Ok(())
    }

    pub(super) fn write_sdk(&self) -> anyhow::Result<()> {
        let mut files = unpack(&WIT, "wit");
        let sdk = |name: &str| built_in(&SDKS, name, "sdk");
        files.extend(match self.language {
            Language::Rust => {
                let manifest = SDKS.get_file("rust.toml").expect("built in").contents();
                let own = [("sdk/Cargo.toml".into(), manifest.into())].into_iter();
                own.chain(built_in(&SDKS, "rust", "sdk/src")).chain(unpack(&WIT, "sdk/wit")).collect()
            }
            Language::Ts | Language::Js => sdk("typescript"),
            Language::Python => sdk("python"),
            Language::Go => bindings::go("sdk/bindings")?.into_iter().chain(sdk("go")).collect(),
            Language::C => bindings::c("sdk")?.into_iter().chain(sdk("c")).collect(),
        });

        // Another version of agentyard may have left files that this one does not have.
        let (listing, stamp) = (format!("{:#?}", files.keys()), self.own("sdk/.files"));
        if !std::fs::read_to_string(&stamp).is_ok_and(|old| old == listing) {
            [self.own("sdk"), self.own("wit")]
                .iter()
                .filter(|old| old.exists())
                .try_for_each(std::fs::remove_dir_all)?;
        }
        files.iter().try_for_each(|(path, bytes)| write(&self.own("").join(path), bytes))?;
        write(&stamp, listing.as_bytes())
    }
}

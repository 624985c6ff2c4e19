//! The `--data` folder: its lock and its key file.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::store::{Error, Result, SecretKey, Vault};

const KEY: &str = "secret.key";
/// A new key waits here until the store has been encrypted under it, so a crash in between loses nothing.
const STAGED_KEY: &str = "secret.key.new";

pub struct DataDir {
    path: PathBuf,
    _lock: Option<File>,
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::failed(format!("{}: {cause}", path.display()))
}

impl DataDir {
    pub fn open(path: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(at(path))?;
        let this = Self { path: path.into(), _lock: None };
        // SQLite would make the file readable by all, and gives its log the same mode.
        if !this.database().exists() {
            File::options().append(true).create(true).mode(0o600).open(this.database()).map_err(at(path))?;
        }
        Ok(this)
    }

    pub fn lock(path: &Path) -> Result<Self> {
        let this = Self::open(path)?;
        let lock = File::create(path.join("host.lock")).map_err(at(path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { _lock: Some(lock), ..this }),
            Err(TryLockError::Error(cause)) => Err(at(path)(cause)),
            Err(TryLockError::WouldBlock) => {
                Err(Error::failed(format!("another agentyard is serving from {}; stop it first", path.display())))
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn database(&self) -> PathBuf {
        self.path.join("agentyard.db")
    }

    /// Finds the key whose fingerprint the store knows, or settles on one for a new store.
    pub fn unlock(&self, supplied: Option<SecretKey>, known: Option<&str>) -> Result<Vault> {
        let fits = |key: &SecretKey| known.is_none_or(|known| Vault::new(key).fingerprint() == known);
        let wrong = |source: String| {
            Error::failed(format!(
                "{source}: the data in {} is encrypted under the secret key with fingerprint {}. \
                 Supply that key in AGENTYARD_SECRET_KEY, or restore {KEY}",
                self.path.display(),
                known.unwrap_or_default(),
            ))
        };
        if let Some(key) = supplied {
            return if fits(&key) { Ok(Vault::new(&key)) } else { Err(wrong("AGENTYARD_SECRET_KEY is wrong".into())) };
        }
        let current = self.read_key(KEY)?;
        if let Some(key) = current.as_ref().filter(|key| fits(key)) {
            return Ok(Vault::new(key));
        }
        let staged = if known.is_none() { Some(self.stage_key()?) } else { self.read_key(STAGED_KEY)?.filter(fits) };
        let key =
            staged.ok_or_else(|| wrong(format!("{KEY} is {}", if current.is_some() { "wrong" } else { "missing" })))?;
        self.retire_key(true)?;
        Ok(Vault::new(&key))
    }

    fn read_key(&self, name: &str) -> Result<Option<SecretKey>> {
        let path = self.path.join(name);
        let text = match fs::read_to_string(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(at(&path))?,
        };
        if fs::metadata(&path).map_err(at(&path))?.permissions().mode() & 0o007 != 0 {
            tracing::warn!("other users can read {}; run chmod 600 on it", path.display());
        }
        text.parse().map(Some).map_err(|problem| Error::failed(format!("{}: {problem}", path.display())))
    }

    pub fn stage_key(&self) -> Result<SecretKey> {
        let key = SecretKey::random();
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            writeln!(file, "{}", key.to_hex())?;
            file.as_file().sync_all()?;
            file.persist(self.path.join(STAGED_KEY))?;
            File::open(&self.path)?.sync_all()
        };
        write().map_err(at(&self.path))?;
        Ok(key)
    }

    /// Replaces the key file with the staged key, or else removes it.
    pub fn retire_key(&self, for_staged: bool) -> Result<()> {
        let key = self.path.join(KEY);
        if for_staged {
            fs::rename(self.path.join(STAGED_KEY), &key).map_err(at(&key))?;
        } else if key.exists() {
            fs::remove_file(&key).map_err(at(&key))?;
        }
        File::open(&self.path).and_then(|folder| folder.sync_all()).map_err(at(&self.path))
    }
}

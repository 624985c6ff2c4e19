//! Copies one snapshot of a store into an empty one, of either kind: for backups, and for moving.

use std::ops::ControlFlow;

use super::data_dir::DataDir;
use super::db::{Address, Db, Param, schema};
use super::{Error, KEY_FINGERPRINT, Location, Result, Store, blocking, resends};

/// Every table but those that a host rebuilds, and whether it numbers its own rows.
const TABLES: [(&str, bool); 19] = [
    ("owners", true),
    ("tasks", false),
    ("task_counts", false),
    ("turns", false),
    ("events", false),
    ("files", false),
    ("journals", false),
    ("notes", true),
    ("pushes", false),
    ("spaces", true),
    ("state", false),
    ("usage", false),
    ("meters", false),
    ("records", false),
    ("components", false),
    ("component_uses", false),
    ("secrets", false),
    ("signing_keys", true),
    ("audit", true),
];

impl Store {
    /// The copy is whole or absent, and opens under the same secret key. Returns how many tasks it has.
    pub async fn copy_to(&self, target: Location) -> Result<u64> {
        let (source, fingerprint) = (self.address.clone(), self.vault.fingerprint().to_owned());
        blocking(move || {
            let (target, _lock) = match target {
                Location::Folder(folder) => {
                    DataDir::lock(&folder).map(|dir| (Address::Sqlite(dir.database()), Some(dir)))?
                }
                Location::Postgres(address) => (Address::Postgres(address), None),
            };
            copy(&*source.connect()?, &*target.connect()?, &fingerprint)
        })
        .await
    }
}

fn copy(source: &dyn Db, target: &dyn Db, fingerprint: &str) -> Result<u64> {
    // Each side waits while the other works.
    for db in [source, target] {
        db.script("/*pg SET idle_in_transaction_session_timeout = 0 pg*/")?;
    }
    source.begin(false)?;
    if !schema::is_current(source)? {
        return Err(Error::failed("a newer agentyard has changed the schema; copy with that one"));
    }
    target.begin(true)?;
    schema::migrate(target)?;
    if target.meta(KEY_FINGERPRINT)?.is_some() {
        return Err(Error::failed("the destination already holds an installation; give an empty one"));
    }
    target.set_meta(KEY_FINGERPRINT, fingerprint)?;
    for (table, numbered) in TABLES {
        source.each(&format!("SELECT * FROM {table}"), &[], &mut |row| {
            let params: Vec<_> = row.0.iter().map(|value| value as &dyn Param).collect();
            target.run(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; params.len()].join(", ")), &params)?;
            Ok(ControlFlow::Continue(()))
        })?;
        if numbered {
            target.script(&format!(
                "/*pg SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table} pg*/"
            ))?;
        }
    }
    resends::rebuild(target)?;
    let tasks = target.row("SELECT count(*) FROM tasks", &[], |row| row.get(0))?;
    target.commit()?;
    Ok(tasks.unwrap_or(0))
}

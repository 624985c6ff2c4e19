//! Secrets and signing keys. They are encrypted at rest, as are push configs.

use super::audit::{self, AuditRecord};
use super::db::{Row, Tx};
use super::{Error, KEY_FINGERPRINT, Result, SecretKey, Store, Vault};
use crate::a2a::Timestamp;
use crate::ids::{Name, Tenant};

/// Every table with a `sealed` column, and its key.
const SEALED_TABLES: [(&str, &str); 3] =
    [("secrets", "tenant, name"), ("signing_keys", "id, made"), ("pushes", "task, id")];
const SIGNING_KEY: &str = "a signing key";
/// It has to fit in a header.
const MAX_SECRET: usize = 8 << 10;
const MAX_SECRETS_PER_TENANT: u32 = 1000;

fn place(tenant: &Tenant, name: &Name) -> String {
    format!("secret {}/{name}", tenant.as_str())
}

impl Store {
    /// The inner error says why the value was refused. `by` is for the audit log.
    pub async fn set_secret(&self, tenant: &Tenant, name: &Name, value: &str, by: &str) -> Result<Result<(), String>> {
        // `echo` and editors add these, and no header value starts or ends with a space.
        let value = value.trim_start_matches('\u{feff}').trim();
        if value.is_empty() {
            return Ok(Err("the value is empty".into()));
        }
        if value.len() > MAX_SECRET || value.contains(char::is_control) {
            return Ok(Err(format!("the value must be one line of at most {MAX_SECRET} bytes")));
        }
        let record = AuditRecord::new("secret-set", by, tenant, name.to_string());
        let (tenant, name, place) = (tenant.clone(), name.clone(), place(tenant, name));
        let (sealed, key) = (self.vault.seal(&place, value.as_bytes()), self.vault.fingerprint().to_owned());
        let set = self.writer.write(move |tx| {
            // Another command may have changed the key since this one opened the store.
            if tx.meta(KEY_FINGERPRINT)?.as_ref() != Some(&key) {
                return Err(Error::Stale);
            }
            let sql = "SELECT count(*) FROM secrets WHERE tenant = ? AND tenant != '' AND name != ?";
            if tx.row(sql, &[&tenant, &name], |row| row.get(0))? >= Some(MAX_SECRETS_PER_TENANT) {
                return Ok(Err(format!("a tenant may have at most {MAX_SECRETS_PER_TENANT} secrets")));
            }
            let sql = "INSERT INTO secrets (tenant, name, changed, place, sealed) VALUES (?, ?, ?, ?, ?)
                ON CONFLICT (tenant, name) DO UPDATE SET changed = excluded.changed, sealed = excluded.sealed";
            tx.run(sql, &[&tenant, &name, &Timestamp::now(), &place.as_bytes(), &sealed])?;
            audit::add(tx, &record).map(Ok)
        });
        set.await
    }

    pub async fn secret(&self, tenant: &Tenant, name: &Name) -> Result<Option<String>> {
        let readers = self.readers.of(tenant);
        let (tenant, name, place) = (tenant.clone(), name.clone(), place(tenant, name));
        let sql = "SELECT sealed FROM secrets WHERE tenant = ? AND name = ?";
        let sealed = readers.query(move |db| db.row(sql, &[&tenant, &name], |row| row.get(0)));
        let open = |sealed: Vec<u8>| String::from_utf8(self.vault.open(&place, &sealed)?).map_err(Error::failed);
        sealed.await?.map(open).transpose()
    }

    pub async fn secret_names(&self, tenant: &Tenant) -> Result<Vec<SecretName>> {
        let (sql, own) = ("SELECT name, changed FROM secrets WHERE tenant = ? ORDER BY name", tenant.clone());
        let read = |row: &Row| Ok(SecretName { name: row.get(0)?, changed: row.get(1)? });
        self.readers.of(tenant).query(move |db| db.rows(sql, &[&own], read)).await
    }

    /// False if there was none.
    pub async fn remove_secret(&self, tenant: &Tenant, name: &Name, by: &str) -> Result<bool> {
        let record = AuditRecord::new("secret-removed", by, tenant, name.to_string());
        let (sql, tenant, name) = ("DELETE FROM secrets WHERE tenant = ? AND name = ?", tenant.clone(), name.clone());
        let remove = self.writer.write(move |tx| match tx.run(sql, &[&tenant, &name])? {
            0 => Ok(false),
            _ => audit::add(tx, &record).map(|()| true),
        });
        remove.await
    }

    /// The keys that sign cards, newest first.
    pub async fn signing_keys(&self) -> Result<Vec<Vec<u8>>> {
        let (sql, vault) = ("SELECT sealed FROM signing_keys ORDER BY id DESC", self.vault.clone());
        self.readers.query(move |db| db.rows(sql, &[], |row| vault.open(SIGNING_KEY, row.get(0)?))).await
    }

    /// Adds a key, and keeps at most `keep` older ones.
    pub async fn add_signing_key(&self, key: &[u8], keep: u32) -> Result<()> {
        let sealed = self.vault.seal(SIGNING_KEY, key);
        let add = self.writer.write(move |tx| {
            let sql = "INSERT INTO signing_keys (made, place, sealed) VALUES (?, ?, ?)";
            tx.run(sql, &[&Timestamp::now(), &SIGNING_KEY.as_bytes(), &sealed])?;
            let sql = "DELETE FROM signing_keys WHERE id NOT IN (SELECT id FROM signing_keys ORDER BY id DESC LIMIT ?)";
            tx.run(sql, &[&(i64::from(keep) + 1)])
        });
        add.await.map(drop)
    }

    /// Encrypts everything under a new key: the one given, or else a new one that is kept in the key file.
    pub async fn change_key(self, new: Option<SecretKey>, by: &str) -> Result<()> {
        if self.has_other_hosts().await? {
            return Err(Error::failed("a host is serving from this database; stop them all first"));
        }
        let staged =
            || self.dir.as_ref().ok_or_else(|| Error::failed("a database needs its key supplied"))?.stage_key();
        let (old, vault) = (self.vault.clone(), Vault::new(&new.clone().map_or_else(staged, Ok)?));
        let record = AuditRecord::new("secret-key-changed", by, &Tenant::default(), vault.fingerprint().into());
        self.writer.write(move |tx| reseal(tx, &old, &vault).and_then(|()| audit::add(tx, &record))).await?;
        self.dir.iter().try_for_each(|dir| dir.retire_key(new.is_none()))?;
        self.give_up_lease().await?;
        self.scrub().await
    }
}

#[derive(serde::Serialize)]
pub struct SecretName {
    pub name: String,
    pub changed: Timestamp,
}

fn reseal(tx: &Tx, old: &Vault, new: &Vault) -> Result<()> {
    for (table, key) in SEALED_TABLES {
        let read =
            |row: &Row| Ok((row.get::<String>(0)?, row.get::<Vec<u8>>(1)?, [row.0[2].owned(), row.0[3].owned()]));
        for (place, sealed, [a, b]) in tx.rows(&format!("SELECT place, sealed, {key} FROM {table}"), &[], read)? {
            let sealed = new.seal(&place, &old.open(&place, &sealed)?);
            tx.run(&format!("UPDATE {table} SET sealed = ? WHERE ({key}) = (?, ?)"), &[&sealed, &&*a, &&*b])?;
        }
    }
    tx.set_meta(KEY_FINGERPRINT, new.fingerprint())
}

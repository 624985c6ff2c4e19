use async_trait::async_trait;

use super::{Sql, Sqlite};
use crate::a2a::Timestamp;
use crate::ids::{Name, Tenant};
use crate::store::{Error, Result, Secrets, Vault};

/// Every table with a `sealed` column.
const SEALED_TABLES: [&str; 3] = ["secrets", "signing_keys", "pushes"];
const SIGNING_KEY: &str = "a signing key";

fn place(tenant: &Tenant, name: &Name) -> String {
    format!("secret {}/{name}", tenant.as_str())
}

#[async_trait]
impl Secrets for Sqlite {
    async fn set_secret(&self, tenant: &Tenant, name: &Name, value: &str) -> Result<()> {
        let (tenant, name, place) = (tenant.clone(), name.clone(), place(tenant, name));
        let (sealed, key) = (self.vault.seal(&place, value.as_bytes()), self.vault.fingerprint().to_owned());
        let set = self.writer.write(move |tx| {
            // Another command may have changed the key since this one opened the store.
            tx.row("SELECT 1 FROM meta WHERE key = 'secret key' AND value = ?", [key], |_| Ok(()))?
                .ok_or(Error::Stale)?;
            let sql = "INSERT OR REPLACE INTO secrets VALUES (?, ?, ?, ?, ?)";
            tx.run(sql, (tenant.as_str(), name.as_str(), Timestamp::now().0, place, sealed))
        });
        set.await.map(drop)
    }

    async fn secret(&self, tenant: &Tenant, name: &Name) -> Result<Option<String>> {
        let (tenant, name, place) = (tenant.clone(), name.clone(), place(tenant, name));
        let sql = "SELECT sealed FROM secrets WHERE tenant = ? AND name = ?";
        let sealed = self.readers.read(move |db| db.row(sql, (tenant.as_str(), name.as_str()), |row| row.get(0)));
        let open = |sealed: Vec<u8>| String::from_utf8(self.vault.open(&place, &sealed)?).map_err(Error::failed);
        sealed.await?.map(open).transpose()
    }

    async fn secret_names(&self, tenant: &Tenant) -> Result<Vec<(String, Timestamp)>> {
        let (sql, tenant) = ("SELECT name, changed FROM secrets WHERE tenant = ? ORDER BY name", tenant.clone());
        self.readers
            .read(move |db| db.rows(sql, [tenant.as_str()], |row| Ok((row.get(0)?, Timestamp(row.get(1)?)))))
            .await
    }

    async fn remove_secret(&self, tenant: &Tenant, name: &Name) -> Result<bool> {
        let (sql, tenant, name) = ("DELETE FROM secrets WHERE tenant = ? AND name = ?", tenant.clone(), name.clone());
        Ok(self.writer.write(move |tx| tx.run(sql, (tenant.as_str(), name.as_str()))).await? > 0)
    }

    async fn signing_keys(&self) -> Result<Vec<Vec<u8>>> {
        let vault = self.vault.clone();
        let open = move |row: &rusqlite::Row| vault.open(SIGNING_KEY, &row.get::<_, Vec<u8>>(0)?);
        self.readers.read(move |db| db.rows("SELECT sealed FROM signing_keys ORDER BY id DESC", [], open)).await
    }

    async fn add_signing_key(&self, key: &[u8], keep: u32) -> Result<()> {
        let sealed = self.vault.seal(SIGNING_KEY, key);
        let add = self.writer.write(move |tx| {
            tx.run("INSERT INTO signing_keys VALUES (NULL, ?, ?, ?)", (Timestamp::now().0, SIGNING_KEY, sealed))?;
            tx.run("DELETE FROM signing_keys WHERE id < last_insert_rowid() - ?", [keep])
        });
        add.await.map(drop)
    }

    async fn reseal(&self, new: Vault) -> Result<()> {
        let old = self.vault.clone();
        let reseal = self.writer.write(move |tx| {
            for table in SEALED_TABLES {
                for id in tx.rows(&format!("SELECT rowid FROM {table}"), [], |row| Ok(row.get::<_, i64>(0)?))? {
                    let sql = format!("SELECT place, sealed FROM {table} WHERE rowid = ?");
                    let row = tx.row(&sql, [id], |row| <(String, Vec<u8>)>::try_from(row))?;
                    let (place, sealed) = row.ok_or_else(|| Error::failed("a row vanished"))?;
                    let sealed = new.seal(&place, &old.open(&place, &sealed)?);
                    tx.run(&format!("UPDATE {table} SET sealed = ? WHERE rowid = ?"), (sealed, id))?;
                }
            }
            tx.run("UPDATE meta SET value = ? WHERE key = 'secret key'", [new.fingerprint()])
        });
        reseal.await.map(drop)
    }
}

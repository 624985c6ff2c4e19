//! Looking behind the host's back, in whichever store it has.

use super::Site;
use super::postgres::with_client;

impl Site {
    pub fn sqlite(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.path(".agentyard/agentyard.db")).unwrap();
        database.busy_timeout(super::PATIENCE).unwrap();
        database
    }

    pub fn sql(&self, script: &str) {
        match self.database_url() {
            Some(url) => with_client(url, |client| client.batch_execute(script).unwrap()),
            None => self.sqlite().execute_batch(script).unwrap(),
        }
    }

    pub fn number(&self, query: &str) -> i64 {
        let query = format!("SELECT CAST(({query}) AS BIGINT)");
        match self.database_url() {
            Some(url) => with_client(url, |client| client.query_one(&query, &[]).unwrap().get(0)),
            None => self.sqlite().query_row(&query, [], |row| row.get(0)).unwrap(),
        }
    }

    /// Keeps every task from being written until the returned sender is dropped.
    pub fn block_writes(&self) -> std::sync::mpsc::Sender<()> {
        let ((release, released), (blocked, is_blocked)) = (std::sync::mpsc::channel(), std::sync::mpsc::channel());
        let hold = move || blocked.send(()).map(|()| released.recv());
        match self.database_url().map(String::from) {
            Some(url) => std::thread::spawn(move || {
                drop(with_client(&url, move |client| {
                    client.batch_execute("BEGIN; LOCK tasks IN EXCLUSIVE MODE").map(|()| hold())
                }))
            }),
            None => {
                let database = self.sqlite();
                std::thread::spawn(move || drop(database.execute_batch("BEGIN IMMEDIATE").map(|()| hold())))
            }
        };
        is_blocked.recv().unwrap();
        release
    }

    /// With `full`, every new task and event fails to be written.
    pub fn set_disk_full(&self, full: bool) {
        for table in ["tasks", "events"] {
            self.sql(&match (full, self.database_url()) {
                (true, Some(_)) => format!("ALTER TABLE {table} ADD CONSTRAINT disk_full CHECK (false) NOT VALID"),
                (false, Some(_)) => format!("ALTER TABLE {table} DROP CONSTRAINT disk_full"),
                (true, None) => format!(
                    "CREATE TRIGGER full_{table} BEFORE INSERT ON {table} BEGIN SELECT RAISE(FAIL, 'disk full'); END"
                ),
                (false, None) => format!("DROP TRIGGER full_{table}"),
            });
        }
    }

    /// Everything that the store has written: SQLite's files, or every row of PostgreSQL's tables.
    pub fn stored_bytes(&self) -> Vec<u8> {
        let Some(url) = self.database_url() else {
            let read = |name| std::fs::read(self.path(".agentyard").join(name)).unwrap_or_default();
            return ["agentyard.db", "agentyard.db-wal"].map(read).concat();
        };
        with_client(url, |client| {
            let mut bytes = Vec::new();
            for table in client.query("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'", &[]).unwrap()
            {
                let mut rows = client.copy_out(&format!("COPY {} TO STDOUT BINARY", table.get::<_, &str>(0))).unwrap();
                std::io::Read::read_to_end(&mut rows, &mut bytes).unwrap();
            }
            bytes
        })
    }

    pub fn stores(&self, text: &str) -> bool {
        aho_corasick::AhoCorasick::new([text]).unwrap().is_match(&self.stored_bytes())
    }
}

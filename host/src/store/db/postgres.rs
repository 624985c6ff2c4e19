use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use bytes::BytesMut;
use postgres::config::{Host, SslMode};
use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use postgres::{Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Db, Params, Row, Value, Visit};
use crate::store::{Error, Result};

/// The first keeps an acknowledged write on disk whatever the server's default. The others keep a host that stalls
/// in mid-transaction from holding its locks, or others from waiting on them, for longer than a lease.
const SESSION: &str =
    "SET synchronous_commit = on; SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '15s'";

type Fault = Box<dyn std::error::Error + Sync + Send>;

#[derive(Clone)]
pub struct PostgresAddress {
    config: Config,
    tls: MakeRustlsConnect,
}

impl PostgresAddress {
    /// TLS is required unless the server is on this machine, and its certificate is always checked.
    /// `tls` is given the `sslrootcert` files.
    pub fn parse(
        text: &str,
        tls: impl FnOnce(&[PathBuf]) -> anyhow::Result<rustls::ClientConfig>,
    ) -> anyhow::Result<Self> {
        anyhow::ensure!(
            text.starts_with("postgres://") || text.starts_with("postgresql://"),
            "it must look like postgres://USER:PASSWORD@HOST/DATABASE"
        );
        // The driver knows neither `sslrootcert` nor libpq's verifying modes.
        let (base, query) = text.trim().split_once('?').unwrap_or((text.trim(), ""));
        let (own, rest): (Vec<_>, Vec<_>) =
            query.split('&').partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
        let own: HashMap<_, _> = url::form_urlencoded::parse(own.join("&").as_bytes()).into_owned().collect();
        let mut config: Config = format!("{base}?{}", rest.join("&")).parse()?;
        let is_here = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
            Host::Unix(_) => true,
        };
        let mode = match own.get("sslmode").map(String::as_str) {
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") if config.get_hosts().iter().all(is_here) => SslMode::Disable,
            None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(other) => anyhow::bail!("{other:?} is not an sslmode"),
        };
        config.ssl_mode(mode).connect_timeout(Duration::from_secs(5)).tcp_user_timeout(Duration::from_secs(20));
        config.keepalives_idle(Duration::from_secs(5)).keepalives_interval(Duration::from_secs(3));
        let roots: Vec<_> =
            own.get("sslrootcert").filter(|file| *file != "system").map(PathBuf::from).into_iter().collect();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls(&roots)?) })
    }

    /// How its connections show in `pg_stat_activity`.
    pub fn set_name(&mut self, name: &str) {
        self.config.application_name(name);
    }
}

/// Connects again at its next use after it was cut off.
pub struct Postgres {
    address: PostgresAddress,
    session: RefCell<Option<Session>>,
    failure_passes: Cell<bool>,
}

struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
}

impl Session {
    fn prepare(&mut self, sql: &str) -> Result<Statement, postgres::Error> {
        if let Some(known) = self.statements.get(sql) {
            return Ok(known.clone());
        }
        let statement = self.client.prepare(&translate(sql))?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

impl Postgres {
    pub fn connect(address: PostgresAddress) -> Result<Self> {
        let this = Self { address, session: RefCell::default(), failure_passes: Cell::default() };
        this.with(|_| Ok(()))?;
        Ok(this)
    }

    fn with<T>(&self, work: impl FnOnce(&mut Session) -> Result<T, postgres::Error>) -> Result<T> {
        let mut slot = self.session.borrow_mut();
        self.failure_passes.set(false);
        let session = match &mut *slot {
            Some(session) => session,
            None => {
                let mut client = self.address.config.connect(self.address.tls.clone())?;
                client.batch_execute(SESSION)?;
                slot.insert(Session { client, statements: HashMap::new() })
            }
        };
        let result = work(session);
        if let Err(error) = &result {
            let fatal = error.as_db_error().is_none_or(|error| error.severity() == "FATAL");
            self.failure_passes.set(fatal || error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED));
            if fatal {
                *slot = None;
            }
        }
        Ok(result?)
    }

    /// The payload of the next notification, unless `patience` runs out first.
    pub fn notification(&self, patience: Duration) -> Result<Option<String>> {
        let next = self.with(|session| session.client.notifications().timeout_iter(patience).next())?;
        Ok(next.map(|notification| notification.payload().into()))
    }
}

/// From SQLite's dialect. What stands between `/*pg` and `pg*/` is for PostgreSQL alone.
fn translate(sql: &str) -> String {
    const CHANGES: [(&str, &str); 6] = [
        ("/*pg", ""),
        ("pg*/", ""),
        (" WITHOUT ROWID,", ""),
        (" STRICT;", ";"),
        ("INTEGER", "BIGINT"),
        ("BLOB", "BYTEA"),
    ];
    let sql = CHANGES.iter().fold(sql.to_owned(), |sql, (from, to)| sql.replace(from, to));
    let mut hinted = sql.split("INDEXED BY ");
    let start = hinted.next().unwrap_or_default();
    let after_hints = hinted.map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_'));
    let sql: String = [start].into_iter().chain(after_hints).collect();
    let numbered = sql.split('?').enumerate().map(|(position, rest)| match position {
        0 => rest.to_owned(),
        _ if rest.starts_with(|c: char| c.is_ascii_digit()) => format!("${rest}"),
        _ => format!("${position}{rest}"),
    });
    numbered.collect()
}

impl Db for Postgres {
    fn run(&self, sql: &str, params: Params) -> Result<usize> {
        self.with(|session| {
            let statement = session.prepare(sql)?;
            let mut rows = session.client.query_raw(&statement, params.iter().map(|param| param.value()))?;
            while rows.next()?.is_some() {}
            Ok(rows.rows_affected().unwrap_or(0) as usize)
        })
    }

    fn each(&self, sql: &str, params: Params, visit: Visit) -> Result<()> {
        self.with(|session| {
            let statement = session.prepare(sql)?;
            let mut rows = session.client.query_raw(&statement, params.iter().map(|param| param.value()))?;
            let mut visiting = Ok(true);
            // Read to the end, as the server reports an error only after the rows before it.
            while let Some(row) = rows.next()? {
                if matches!(visiting, Ok(true)) {
                    let values = (0..row.len()).map(|column| row.try_get(column)).collect::<Result<Vec<_>, _>>()?;
                    visiting = visit(&Row(&values)).map(|flow| flow.is_continue());
                }
            }
            Ok(visiting.map(drop))
        })?
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.with(|session| session.client.batch_execute(&translate(sql)))
    }

    fn begin(&self, writes: bool) -> Result<()> {
        self.script(match writes {
            true => "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock_shared(hashtext('agentyard writers'))",
            false => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        })
    }

    fn recover(&self) -> bool {
        let passes = self.failure_passes.get();
        if self.session.borrow().is_some() {
            // If this fails too, the connection is dropped.
            let _ = self.script("ROLLBACK");
        }
        passes
    }

    fn is_shared(&self) -> bool {
        true
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, wanted: &Type, out: &mut BytesMut) -> Result<IsNull, Fault> {
        match *self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) if *wanted == Type::INT4 => i32::try_from(number)?.to_sql(wanted, out),
            Self::Int(number) => number.to_sql_checked(wanted, out),
            Self::Text(text) => text.to_sql_checked(wanted, out),
            Self::Blob(bytes) => bytes.to_sql_checked(wanted, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(given: &Type, raw: &'a [u8]) -> Result<Self, Fault> {
        Ok(match *given {
            Type::INT8 => Self::Int(i64::from_sql(given, raw)?),
            Type::INT4 => Self::Int(i32::from_sql(given, raw)?.into()),
            Type::TEXT => Self::Text(FromSql::from_sql(given, raw)?),
            _ => Self::Blob(raw),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Fault> {
        Ok(Self::Null)
    }

    fn accepts(given: &Type) -> bool {
        [Type::INT8, Type::INT4, Type::TEXT, Type::BYTEA].contains(given)
    }
}

impl From<postgres::Error> for Error {
    fn from(cause: postgres::Error) -> Self {
        // The server's detail may quote a row.
        match cause.as_db_error() {
            Some(said) => Self::failed(format!("PostgreSQL: {}", said.message())),
            None => Self::failed(format!("PostgreSQL: {:#}", anyhow::Error::from(cause))),
        }
    }
}

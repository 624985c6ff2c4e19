//! A real PostgreSQL server on loopback. It stops when it is dropped, or when the tests' process ends in any way.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

/// The server refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Postgres {
    folder: PathBuf,
    port: u16,
    /// Stops the server and removes its folder when its stdin closes.
    keeper: Child,
}

fn unprivileged(program: &str) -> Command {
    let mut command = Command::new(program);
    if rustix::process::getuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir("/").stdout(Stdio::null());
    command
}

impl Postgres {
    /// For tests that only need a database of their own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(|| Postgres::start(None));
        &SHARED
    }

    /// With a certificate and its key, it speaks only TLS.
    pub fn start(tls: Option<(String, String)>) -> Self {
        let folder = std::env::temp_dir().join(format!("agentyard-postgres-{:x}", rand::random::<u64>()));
        let made = unprivileged("initdb")
            .args(["--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C"])
            .arg(&folder)
            .status();
        assert!(made.expect("initdb is not on the PATH; run `cargo xtask test`").success());
        let keep = "read _; pg_ctl stop --mode=immediate --pgdata=\"$0\" 2>&1; rm -rf \"$0\"";
        let keeper =
            unprivileged("sh").args(["-c", keep]).arg(&folder).stdin(Stdio::piped()).process_group(0).spawn().unwrap();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{}'\nmax_connections = 900\n",
            folder.display()
        );
        if let Some((certificate, key)) = tls {
            for (name, pem) in [("server.crt", certificate), ("server.key", key)] {
                assert!(
                    unprivileged("sh")
                        .args(["-c", "umask 077; printf %s \"$1\" > \"$0\""])
                        .arg(folder.join(name))
                        .arg(pem)
                        .status()
                        .unwrap()
                        .success()
                );
            }
            std::fs::write(folder.join("pg_hba.conf"), "local all all trust\nhostssl all all 127.0.0.1/32 trust\n")
                .unwrap();
            settings += "ssl = on\n";
        }
        std::fs::write(folder.join("postgresql.auto.conf"), settings).unwrap();
        let this = Self { folder, port, keeper };
        this.control(&["start"]);
        this
    }

    /// Runs `pg_ctl`, and waits for it to take effect.
    pub fn control(&self, arguments: &[&str]) {
        let done = unprivileged("pg_ctl")
            .args(arguments)
            .args(["--wait", "--log"])
            .arg(self.folder.join("log"))
            .arg("--pgdata")
            .arg(&self.folder)
            .status();
        assert!(done.unwrap().success(), "{:?}", std::fs::read_to_string(self.folder.join("log")));
    }

    /// Returns its URL.
    pub fn new_database(&self) -> String {
        let name = format!("test_{:x}", rand::random::<u64>());
        let local = format!("host={} port={} user=test dbname=postgres", self.folder.display(), self.port);
        with_client(&local, |client| client.batch_execute(&format!("CREATE DATABASE {name}")).unwrap());
        format!("postgres://test@127.0.0.1:{}/{name}", self.port)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}

/// On a thread of its own, as the client cannot run inside a test's runtime.
pub fn with_client<T: Send>(url: &str, work: impl FnOnce(&mut postgres::Client) -> T + Send) -> T {
    std::thread::scope(|scope| {
        scope.spawn(|| work(&mut postgres::Client::connect(url, postgres::NoTls).unwrap())).join().unwrap()
    })
}

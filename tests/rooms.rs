//! Uses between the host's rooms point one way, as `docs/architecture.md` draws them.

use std::path::{Path, PathBuf};

use crate::support::repository;

/// Each may also use itself, `ids` and `heavy`.
const ROOMS: &[(&str, &[&str])] = &[
    ("a2a", &[]),
    ("policy", &[]),
    ("telemetry", &["a2a"]),
    ("store", &["a2a", "telemetry"]),
    ("egress", &["policy"]),
    ("clients", &["a2a", "egress"]),
    ("sandbox", &["a2a", "policy", "telemetry", "egress"]),
    ("tenants", &["a2a", "policy", "store", "egress", "sandbox"]),
    ("catalog", &["a2a", "policy", "telemetry", "store", "egress", "sandbox", "tenants"]),
    ("tasks", &["a2a", "policy", "telemetry", "store", "egress", "clients", "sandbox", "tenants", "catalog"]),
    ("server", &["a2a", "policy", "telemetry", "store", "sandbox", "tenants", "catalog", "tasks"]),
];

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let read = |path: PathBuf| {
        if path.is_dir() { sources(&path) } else { vec![(path.clone(), std::fs::read_to_string(path).unwrap())] }
    };
    folder.read_dir().unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

#[test]
fn a_room_uses_only_the_rooms_before_it_and_only_egress_dials() {
    for (room, allowed) in ROOMS {
        for (path, text) in sources(&repository().join("host/src").join(room)) {
            for rest in text.split("crate::").skip(1) {
                let used = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap();
                assert!(
                    used == *room || ["ids", "heavy"].contains(&used) || allowed.contains(&used),
                    "{} uses {used:?}",
                    path.display()
                );
            }
            let dials = ["hyper_util::client", "hyper::client", "TcpStream::connect"]
                .iter()
                .any(|client| text.contains(client));
            assert!(!dials || *room == "egress", "{} opens connections", path.display());
        }
    }
}

//! What an agent asked for, against what it was granted.

use crate::a2a::{Description, Permission};
use crate::policy::{Grant, HttpRule, Methods, MountSource, StateScope, UrlPattern};

pub fn require_asks(description: &Description, grant: &Grant) -> anyhow::Result<()> {
    let missing = description.asks.iter().filter(|ask| ask.required && !is_granted(&ask.permission, grant));
    let missing: Vec<_> =
        missing.map(|ask| format!("{} ({})", describe_permission(&ask.permission), ask.why)).collect();
    anyhow::ensure!(
        missing.is_empty(),
        "it requires what its grant does not give: {}. `agentyard check` prints a grant to start from",
        missing.join("; "),
    );
    Ok(())
}

fn methods_of(asked: &[String]) -> Option<Methods> {
    if asked.is_empty() { Some(Methods::default()) } else { asked.to_vec().try_into().ok() }
}

fn same_path(a: &str, b: &str) -> bool {
    a.trim_matches('/') == b.trim_matches('/')
}

pub fn is_granted(permission: &Permission, grant: &Grant) -> bool {
    match permission {
        Permission::Http { url, methods } => {
            let (Ok(url), Some(methods)) = (UrlPattern::try_from(url.clone()), methods_of(methods)) else {
                return false;
            };
            methods
                .0
                .iter()
                .all(|method| grant.http.iter().any(|rule| rule.methods.0.contains(method) && rule.url.covers(&url)))
        }
        Permission::Config { key } => grant.config.contains_key(key),
        Permission::Files { path, write } => grant
            .files
            .iter()
            .any(|mount| same_path(&mount.path, path) && matches!(mount.source, MountSource::Scratch(_)) == *write),
        Permission::State { scope } => grant.state.scopes.iter().any(|granted| granted.as_str() == scope),
        Permission::Peer { name } => grant.peers.iter().any(|peer| name.eq_ignore_ascii_case(peer.name.as_str())),
        Permission::Tool { name } => grant.tools.iter().any(|server| server.allow.contains(name)),
        Permission::Llm => !grant.llm.models.is_empty(),
        Permission::Unknown => false,
    }
}

pub fn describe_permission(permission: &Permission) -> String {
    match permission {
        Permission::Http { url, methods } if methods.is_empty() => format!("GET, HEAD {url}"),
        Permission::Http { url, methods } => format!("{} {url}", methods.join(", ")),
        Permission::Config { key } => format!("the config value {key}"),
        Permission::Files { path, write: false } => format!("a folder to read at {path}"),
        Permission::Files { path, write: true } => format!("a scratch folder at {path}"),
        Permission::State { scope } => format!("{scope} state"),
        Permission::Peer { name } => format!("the agent {name}"),
        Permission::Tool { name } => format!("the tool {name}"),
        Permission::Llm => "a model".into(),
        Permission::Unknown => "a kind of permission that this host does not know".into(),
    }
}

/// A grant that gives all that was asked. The agent's text goes in only as TOML strings.
pub fn grant_lines(description: &Description) -> String {
    let quoted = |text: &str| toml::Value::from(text.replace(char::is_control, " "));
    let (mut config, mut scopes, mut tables) =
        (std::collections::BTreeSet::new(), Grant::default().state.scopes, Vec::new());
    let default_scopes = scopes.len();
    for ask in &description.asks {
        match &ask.permission {
            Permission::Http { url, methods } => {
                let methods = methods_of(methods).unwrap_or_default();
                let methods: Vec<_> = methods.0.iter().map(http::Method::as_str).collect();
                tables.push(HttpRule::to_toml(&url.replace(char::is_control, " "), &methods));
            }
            Permission::Files { path, write } => {
                let source = if *write { "scratch = \"16MiB\"" } else { "from = \"FOLDER\"" };
                tables
                    .push(format!("[[files]]\npath = {}\n{source}\n", quoted(&format!("/{}", path.trim_matches('/')))));
            }
            Permission::Config { key } => drop(config.insert(format!("{} = \"\"\n", quoted(key)))),
            Permission::State { scope } => {
                let asked =
                    StateScope::ALL.into_iter().find(|known| known.as_str() == scope && !scopes.contains(known));
                scopes.extend(asked);
            }
            Permission::Peer { name } => tables.push(format!("[[peers]]\nagent = {}\n", quoted(name))),
            Permission::Tool { name } => {
                tables.push(format!("[[tools]]\nurl = \"https://SERVER/mcp\"\nallow = [{}]\n", quoted(name)))
            }
            Permission::Llm | Permission::Unknown => {}
        }
    }
    if description.asks.iter().any(|ask| matches!(ask.permission, Permission::Llm)) {
        tables.push("[llm]\nmodels = [\"MODEL\"]\n".into());
    }
    if scopes.len() > default_scopes {
        let names: Vec<_> = scopes.iter().map(|scope| scope.as_str()).collect();
        tables.insert(0, format!("[state]\nscopes = {}\n", toml::Value::from(names)));
    }
    if !config.is_empty() {
        tables.insert(0, format!("[config]\n{}", String::from_iter(config)));
    }
    tables.join("\n")
}

//! What a grant allows, and what a new one adds, in plain words.

use std::collections::HashSet;

use super::{Grant, HttpRule, MountSource, PeerPlace, Reach, TenantSettings};

/// How much of a grant a reader may learn.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Owner,
    /// Is told what the agent can reach, and no name of a secret, a setting or a folder.
    Caller,
}

fn terms(rule: &HttpRule, reader: Reader) -> String {
    let secrets = rule.placed_secrets().filter(|_| reader == Reader::Owner);
    let secrets = secrets.map(|(name, kind, place)| format!(", with the secret {name} in the {kind} {place:?}"));
    secrets.chain((rule.reach == Reach::Private).then(|| ", at private addresses too".into())).collect()
}

const PUBLIC: &str = "calls from anyone, with no credentials";

impl Grant {
    pub fn in_words(&self, reader: Reader) -> Vec<String> {
        let http = self.http.iter().map(|rule| {
            let methods: Vec<_> = rule.methods.0.iter().map(http::Method::as_str).collect();
            format!("{} {}{}", methods.join(", "), rule.url, terms(rule, reader))
        });
        let files = self.files.iter().map(|mount| match &mount.source {
            MountSource::Folder(_) if reader == Reader::Caller => format!("a folder to read at {}", mount.path),
            MountSource::Folder(folder) => format!("{} to read at {}", folder.display(), mount.path),
            MountSource::Scratch(size) => format!("{size} of scratch at {}", mount.path),
        });
        let config = self.config.keys().map(|key| format!("the config value {key}"));
        let own = config.chain(self.callers()).filter(|_| reader == Reader::Owner);
        let state = self.state.scopes.iter().map(|scope| format!("{} state", scope.as_str()));
        let services = self.remote_services(reader).chain(self.local_services());
        self.public
            .then(|| PUBLIC.to_owned())
            .into_iter()
            .chain(http)
            .chain(services)
            .chain(files)
            .chain(own)
            .chain(state)
            .collect()
    }

    fn callers(&self) -> impl Iterator<Item = String> {
        self.callers.iter().map(|caller| format!("calls from the agent {caller}"))
    }

    fn remote_services(&self, reader: Reader) -> impl Iterator<Item = String> {
        let without_query = |url: &str| url.split('?').next().unwrap_or_default().to_owned();
        let peers = self.peers.iter().filter_map(move |peer| match &peer.place {
            PeerPlace::Remote(remote) => {
                Some(format!("the agent at {}{}", without_query(&remote.url), terms(&remote.rule, reader)))
            }
            PeerPlace::Local(_) => None,
        });
        peers.chain(self.tools.iter().flat_map(move |server| {
            let place = without_query(&server.url) + &terms(&server.rule, reader);
            server.allow.iter().map(move |tool| format!("the tool {tool} at {place}"))
        }))
    }

    fn local_services(&self) -> impl Iterator<Item = String> {
        let peers = self.local_peers().map(|peer| format!("the agent {peer}"));
        let tokens = self.llm.tokens;
        peers.chain(self.llm.models.iter().map(move |model| format!("the model {model}, for {tokens} tokens a turn")))
    }

    /// What this grant allows beyond `approved`. A tenant's ceiling approves all that it spells out;
    /// the operator's own uploads have none.
    pub fn additions(&self, approved: &Self, ceiling: Option<&TenantSettings>) -> Vec<String> {
        let mut added = Vec::new();
        if self.public && !approved.public && ceiling.is_none_or(|ceiling| ceiling.public != Some(true)) {
            added.push(PUBLIC.to_owned());
        }
        let mut add_new = |list: fn(&Self) -> Vec<String>| {
            let known: HashSet<_> = list(approved).into_iter().collect();
            added.extend(list(self).into_iter().filter(|line| !known.contains(line)));
        };
        if ceiling.is_none() {
            add_new(|grant| grant.local_services().chain(grant.callers()).collect());
            add_new(|grant| {
                grant.in_words(Reader::Owner).into_iter().filter(|line| line.contains(" of scratch at ")).collect()
            });
        }
        if ceiling.is_none_or(|ceiling| ceiling.http.is_none()) {
            add_new(|grant| grant.remote_services(Reader::Owner).collect());
            for rule in &self.http {
                let has_secrets =
                    |old: &HttpRule| rule.placed_secrets().all(|new| old.placed_secrets().any(|known| known == new));
                let is_new =
                    |method: &&_| !approved.http.iter().any(|old| old.covers(method, rule) && has_secrets(old));
                let new = rule.methods.0.iter().filter(is_new);
                added.extend(new.map(|method| format!("{method} {}{}", rule.url, terms(rule, Reader::Owner))));
            }
        }
        let raised = ceiling.is_none().then(|| self.limits.above(&approved.limits)).into_iter().flatten();
        added
            .into_iter()
            .map(|line| format!("adds {line}"))
            .chain(raised.map(|limit| format!("raises {limit}")))
            .collect()
    }
}

//! The checks that a request must pass, and the proof that it did.

use http::Method;
use url::Host;

use super::door::MAX_AUDITED_URL;
use crate::policy::{Grant, HttpRule, Reach, Target, UrlPattern};

pub struct Permit {
    pub(super) method: Method,
    pub(super) target: Target,
    pub(super) reach: Reach,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub reason: String,
    /// What the operator could do to allow it, if anything.
    pub remedy: String,
}

impl Refusal {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), remedy: String::new() }
    }
}

impl Permit {
    pub(super) fn under_grant(grant: &Grant, method: Method, target: Target) -> Result<(Self, &HttpRule), Refusal> {
        match grant.http_rule(&method, &target) {
            Some(rule) => Ok((Self { method, target, reach: rule.reach }, rule)),
            None => {
                // A `*` that the guest wrote must not turn into a wildcard in the operator's grant.
                let url = Some(target.without_query()).filter(|url| url.len() <= MAX_AUDITED_URL && !has_star(url));
                let remedy = url.map(|url| HttpRule::to_toml(url, &[method.as_str()])).unwrap_or_default();
                Err(Refusal { reason: "no [[http]] rule allows this request".into(), remedy })
            }
        }
    }

    /// For a peer, a tool server or a model, each of which has one rule.
    pub(super) fn under_rule(rule: &HttpRule, method: Method, target: Target) -> Result<(Self, &HttpRule), Refusal> {
        match rule.allows(&method, &target) {
            true => Ok((Self { method, target, reach: rule.reach }, rule)),
            false => Err(Refusal::new(format!("it lies outside {}, which the grant names", rule.url))),
        }
    }

    /// Webhooks go to public HTTPS addresses, and to whatever the operator lists.
    pub fn for_webhook(allow: &[UrlPattern], url: &str) -> Result<Self, String> {
        let target = Target::parse(url)?;
        let reach = match allow.iter().find(|pattern| pattern.matches(&target)) {
            Some(listed) => listed.reach(true),
            None if target.url().scheme() == "https" && may_be_public(&target.host()) => Reach::Public,
            None => return Err("a webhook must be a public https:// address, or listed under [push] allow".into()),
        };
        Ok(Self { method: Method::POST, target, reach })
    }
}

fn has_star(url: &str) -> bool {
    percent_encoding::percent_decode_str(url).any(|byte| byte == b'*')
}

/// A name is judged again, by what it resolves to, each time that it is dialled.
fn may_be_public(host: &Host<&str>) -> bool {
    match *host {
        Host::Domain(name) => name.contains('.') && !name.ends_with(".localhost"),
        Host::Ipv4(address) => Reach::Public.admits(address.into()),
        Host::Ipv6(address) => Reach::Public.admits(address.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn webhooks_reach_only_public_https_unless_listed() {
        assert_eq!(Permit::for_webhook(&[], "https://example.com/hook").unwrap().reach, Reach::Public);
        let hosts =
            ["localhost", "a.localhost", "intranet", "127.1", "10.0.0.1", "169.254.169.254", "[::ffff:10.0.0.1]"];
        for url in hosts.map(|host| format!("https://{host}/")).iter().chain([&"http://example.com/".into()]) {
            assert!(Permit::for_webhook(&[], url).is_err(), "{url}");
        }
        let allow = [UrlPattern::try_from("http://hooks.internal/a/*".to_owned()).unwrap()];
        assert_eq!(Permit::for_webhook(&allow, "http://hooks.internal/a/1").unwrap().reach, Reach::Private);
        assert!(Permit::for_webhook(&allow, "http://hooks.internal/b").is_err());
    }
}

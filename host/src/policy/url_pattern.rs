//! The URLs that a rule covers: `https://*.example.com:8443/v1/*/items/*`.

use std::fmt;
use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Host;

use super::target::Segments;
use super::{Reach, Target};

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct UrlPattern {
    written: String,
    secure: bool,
    host: Host,
    /// Covers the names below `host`, and not `host` itself.
    subdomains: bool,
    /// None covers any.
    port: Option<u16>,
    /// For each of a target's readings.
    paths: [PathPattern; 2],
}

#[derive(Clone, Debug)]
struct PathPattern {
    /// `*` stands for any one segment.
    segments: Segments,
    /// With a final `*`: how the rest of the path must start.
    rest: Option<Vec<u8>>,
}

impl TryFrom<String> for UrlPattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let written = written.trim();
        Self::parse(written).map_err(|problem| format!("{written:?}: {problem}"))
    }
}

impl UrlPattern {
    fn parse(written: &str) -> Result<Self, String> {
        let (scheme, rest) = written.split_once("://").ok_or("the URL must start with https:// or http://")?;
        if rest.contains(['?', '#']) {
            return Err("a rule does not match on the query; leave it out".into());
        }
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (below, any_port) = (authority.strip_prefix("*."), authority.ends_with(":*"));
        let authority = below.unwrap_or(authority).trim_end_matches(":*");
        if authority.contains('*') {
            return Err("a host is exact, or like *.example.com".into());
        }
        let example = Target::parse(&format!("{scheme}://{authority}{path}"))?;
        // Whoever approves a rule reads it as it is written.
        let is_as_written = percent_decode_str(path).eq(percent_decode_str(example.url().path())) || path.is_empty();
        if !is_as_written || path.to_lowercase().contains("%2a") {
            return Err("write the path plainly, with no . or .. segment, backslash or %2A".into());
        }
        if below.is_some() && example.url().domain().is_none() {
            return Err("*. must be followed by a name".into());
        }
        let [strict, lenient] = example.readings().clone().map(PathPattern::new);
        Ok(Self {
            written: written.into(),
            secure: example.url().scheme() == "https",
            host: example.host().to_owned(),
            subdomains: below.is_some(),
            port: (!any_port).then(|| example.port()),
            paths: [strict?, lenient?],
        })
    }

    pub fn matches(&self, target: &Target) -> bool {
        self.secure == (target.url().scheme() == "https")
            && self.port.is_none_or(|port| port == target.port())
            && self.matches_host(&target.host().to_owned())
            && self.paths.iter().zip(target.readings()).all(|(pattern, path)| pattern.matches(path))
    }

    fn matches_host(&self, host: &Host) -> bool {
        match (&self.host, host) {
            (Host::Domain(parent), Host::Domain(name)) if self.subdomains => {
                name.strip_suffix(parent.as_str()).is_some_and(|labels| labels.ends_with('.'))
            }
            (own, host) => own == host,
        }
    }

    /// Whether every URL that `other` matches is matched here too.
    pub fn covers(&self, other: &Self) -> bool {
        let host = match (self.subdomains, other.subdomains) {
            (true, true) if self.host == other.host => true,
            (false, true) => false,
            _ => self.matches_host(&other.host),
        };
        self.secure == other.secure
            && (self.port.is_none() || self.port == other.port)
            && host
            && self.paths.iter().zip(&other.paths).all(|(own, other)| own.covers(other))
    }

    /// The addresses that a request under this pattern may be sent to.
    pub fn reach(&self, private: bool) -> Reach {
        match &self.host {
            Host::Ipv4(address) => Reach::Exactly(IpAddr::V4(*address)),
            Host::Ipv6(address) => Reach::Exactly(IpAddr::V6(*address)),
            Host::Domain(name) if name == "localhost" => Reach::Loopback,
            Host::Domain(_) if private => Reach::Private,
            Host::Domain(_) => Reach::Public,
        }
    }

    pub(super) fn is_confidential(&self) -> bool {
        super::target::is_confidential(self.secure, &self.host)
    }
}

impl fmt::Display for UrlPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl PathPattern {
    fn new(mut segments: Segments) -> Result<Self, &'static str> {
        let last = segments.pop().unwrap_or_default();
        let rest = match last.strip_suffix(b"*") {
            Some(start) => Some(start.to_vec()),
            // With no path, a rule covers the whole site.
            None if last.is_empty() => segments.is_empty().then(Vec::new),
            None => {
                segments.push(last);
                None
            }
        };
        let stray = |segment: &Vec<u8>| segment.contains(&b'*');
        if segments.iter().any(|segment| segment != b"*" && stray(segment)) || rest.as_ref().is_some_and(stray) {
            return Err("in a path, * is a whole segment or comes last");
        }
        Ok(Self { segments, rest })
    }

    /// What follows this pattern's segments in `path`, if it starts with them.
    fn strip<'a>(&self, path: &'a [Vec<u8>]) -> Option<&'a [Vec<u8>]> {
        let (start, rest) = path.split_at_checked(self.segments.len())?;
        let fits = |(own, given): (&Vec<u8>, &Vec<u8>)| own == given || (own == b"*" && !given.is_empty());
        self.segments.iter().zip(start).all(fits).then_some(rest)
    }

    fn matches(&self, path: &[Vec<u8>]) -> bool {
        match (self.strip(path), &self.rest) {
            (Some([next, ..]), Some(start)) => next.starts_with(start),
            (Some([]), None) => true,
            (Some([after_last_slash]), None) => after_last_slash.is_empty(),
            _ => false,
        }
    }

    fn covers(&self, other: &Self) -> bool {
        // A `*` segment of `other` is matched as text, which only a `*` here fits.
        let shortest: Segments = other.segments.iter().chain(&other.rest).cloned().collect();
        let open_ended = other.rest.is_some();
        let wildcard_meets_prefix = open_ended && self.segments.len() > other.segments.len();
        self.matches(&shortest) && (!open_ended || self.rest.is_some()) && !wildcard_meets_prefix
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn pattern(text: &str) -> UrlPattern {
        UrlPattern::try_from(text.to_owned()).unwrap()
    }

    fn allows(rule: &str, url: &str) -> bool {
        Target::parse(url).is_ok_and(|target| pattern(rule).matches(&target))
    }

    #[test]
    fn other_spellings_of_an_allowed_url_are_allowed() {
        for url in [
            "https://api.example.com/v1/orders/7",
            "HTTPS://API.Example.COM./v1/orders/7?x=1#y",
            "https://api.example.com:443/v1/x/../orders/7/lines",
            "https://api.example.com/v1/%6Frders/a%2Fb",
        ] {
            assert!(allows("https://api.example.com/v1/orders/*", url), "{url}");
        }
        for url in ["http://127.1:81/", "http://0x7f000001:81/", "http://2130706433:81/", "http://0177.0.0.1.:81/a"] {
            assert!(allows("http://127.0.0.1:*", url), "{url}");
        }
    }

    #[test]
    fn no_spelling_gets_further_than_the_plain_form() {
        let paths =
            ["../admin", "%2e%2e/admin", "..%2fadmin", "..%5Cadmin", "..\\admin", "..;/admin", "%252e%252e/admin"];
        let more = ["%25252525252e./a", "%c0%ae%c0%ae/a", "%u002e./a", "..%20/a", "a%00", "a/..%2f..%2fadmin"];
        for path in paths.iter().chain(&more) {
            let url = format!("https://api.example.com/v1/orders/{path}");
            assert!(!allows("https://api.example.com/v1/orders/*", &url), "{url}");
        }
        for url in [
            "http://api.example.com/v1/orders/7",
            "https://api.example.com:8443/v1/orders/7",
            "https://api.example.com.evil.test/v1/orders/7",
            "https://api.example.com@evil.test/v1/orders/7",
            "https://user@api.example.com/v1/orders/7",
            "https://api.example.com/v1/orders-admin/7",
            "https://api.example.com/v1/orders",
            "https://api.example.com/V1/orders/7",
            "https://api.example.com/v1%2Forders/7",
        ] {
            assert!(!allows("https://api.example.com/v1/orders/*", url), "{url}");
        }
        assert!(allows("https://x.test/*/read", "https://x.test/a/read"));
        assert!(!allows("https://x.test/*/read", "https://x.test/a%2Fdelete/read"));
    }

    #[test]
    fn a_wildcard_host_covers_only_names_below_it() {
        assert!(allows("https://*.example.com", "https://a.b.example.com/x"));
        for url in ["https://example.com/", "https://badexample.com/", "https://.example.com/"] {
            assert!(!allows("https://*.example.com", url), "{url}");
        }
    }

    #[test]
    fn a_last_slash_makes_no_difference() {
        for rule in ["https://x.test/a", "https://x.test/a/"] {
            assert!(allows(rule, "https://x.test/a") && allows(rule, "https://x.test/a/"));
            assert!(!allows(rule, "https://x.test/a/b"));
        }
        assert!(allows("https://x.test", "https://x.test/a/b") && allows("https://x.test/", "https://x.test/a/b"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..ProptestConfig::default() })]

        #[test]
        fn a_covered_pattern_allows_nothing_more(
            outer in r"https://(\*\.)?(a\.)?x(:\*)?(/(a|ab|\*)){0,2}(/|/a\*)?",
            inner in r"https://(\*\.)?(a\.)?x(:\*)?(/(a|ab|\*)){0,2}(/|/a\*)?",
            urls in prop::collection::vec(r"https://(a\.){0,2}x(:1)?(/(a|ab|b|)){0,3}", 20),
        ) {
            prop_assert!(pattern(&inner).covers(&pattern(&inner)));
            if pattern(&outer).covers(&pattern(&inner)) {
                for url in urls {
                    prop_assert!(!allows(&inner, &url) || allows(&outer, &url), "{url}");
                }
            }
        }

        #[test]
        fn an_allowed_path_stays_inside_however_it_is_decoded(tail in r"(\.|/|\\|%2e|%2f|%5c|%25|2e|2f|;|a){1,8}") {
            let Ok(target) = Target::parse(&format!("https://x.test/in/{tail}")) else { return Ok(()) };
            let mut path = target.url().path().to_owned();
            for _ in 0..4 {
                let served = url::Url::parse(&format!("https://x.test{path}")).unwrap();
                prop_assert!(!pattern("https://x.test/in/*").matches(&target) || served.path().starts_with("/in/"));
                path = percent_encoding::percent_decode_str(&path).decode_utf8_lossy().into_owned();
            }
        }
    }
}

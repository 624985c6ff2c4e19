//! A URL that someone wants fetched, in the one spelling that is both checked and sent.

use percent_encoding::percent_decode;
use url::{Host, Url};

/// Servers commonly refuse a longer request line.
const MAX_URL: usize = 16 << 10;
/// A proxy and the server behind it may each decode a path. No honest path has more layers than this.
const MAX_DECODINGS: usize = 3;

pub type Segments = Vec<Vec<u8>>;

#[derive(Debug)]
pub struct Target {
    url: Url,
    /// The path as a strict server reads it, and as the most lenient one would. A rule must allow both.
    readings: [Segments; 2],
}

impl Target {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_URL {
            return Err(format!("the URL is longer than {MAX_URL} bytes"));
        }
        // Parsing resolves dot segments, lower-cases the host and rewrites every spelling of an IP address.
        let mut url = Url::parse(text).map_err(|fault| format!("not a URL: {fault}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("the URL must start with https:// or http://".into());
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err("the URL must not hold a user name or password".into());
        }
        if let Some(bare) = url.domain().and_then(|domain| domain.strip_suffix('.')).map(String::from) {
            url.set_host(Some(&bare)).map_err(|fault| format!("not a URL: {fault}"))?;
        }
        if url.domain().is_some_and(|domain| domain.split('.').any(str::is_empty)) {
            return Err("the host name has an empty label".into());
        }
        url.set_fragment(None);
        let strict = url.path().split('/').skip(1).map(|segment| decode(segment.as_bytes())).collect();
        let lenient = lenient_reading(url.path()).ok_or("the path hides a dot segment or a control character")?;
        Ok(Self { url, readings: [strict, lenient] })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn host(&self) -> Host<&str> {
        self.url.host().expect("an http URL has a host")
    }

    pub fn port(&self) -> u16 {
        self.url.port_or_known_default().expect("http and https have default ports")
    }

    /// Whether nobody on the way can read or change a request.
    pub fn is_confidential(&self) -> bool {
        is_confidential(self.url.scheme() == "https", &self.host().to_owned())
    }

    /// Fit for a log, as the query may hold what a caller said.
    pub fn without_query(&self) -> &str {
        &self.url[..url::Position::AfterPath]
    }

    pub(super) fn readings(&self) -> &[Segments; 2] {
        &self.readings
    }
}

pub(super) fn is_confidential(secure: bool, host: &Host) -> bool {
    secure
        || match host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.to_canonical().is_loopback(),
        }
}

fn decode(bytes: &[u8]) -> Vec<u8> {
    percent_decode(bytes).collect()
}

/// Decodes to the end, takes `\` for `/`, and drops `;parameters` as servlet containers do.
fn lenient_reading(path: &str) -> Option<Segments> {
    let path = (0..MAX_DECODINGS).fold(path.as_bytes().to_vec(), |path, _| decode(&path));
    // Overlong UTF-8 and IIS's %u escapes are further ways to spell a dot or a slash.
    let disguised = path.iter().any(|byte| byte.is_ascii_control() || matches!(byte, 0xc0 | 0xc1))
        || path.windows(4).any(|window| window.eq_ignore_ascii_case(b"%u00"));
    if disguised || decode(&path) != path {
        return None;
    }
    let segments = path.split(|byte| matches!(byte, b'/' | b'\\')).skip(1);
    let segments = segments.map(|segment| segment.split(|byte| *byte == b';').next().unwrap_or_default());
    segments.map(|segment| (!matches!(segment.trim_ascii(), b"." | b"..")).then(|| segment.to_vec())).collect()
}

//! The console's files. They are the same for everyone; all that it shows comes from the public APIs.

use http::{HeaderValue, StatusCode, header};
use include_dir::{Dir, include_dir};

use super::Head;
use super::response::{self, Response};
use crate::a2a::{ErrorKind, Result};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/console");

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const TYPES: [(&str, &str); 3] = [
    (".html", "text/html; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
];

pub fn serve(head: &Head, path: &str) -> Result<Response> {
    if path.is_empty() && !head.parts.uri.path().ends_with('/') {
        // Relative, so that it holds under any prefix.
        let mut response = Response::default();
        *response.status_mut() = StatusCode::PERMANENT_REDIRECT;
        response.headers_mut().insert(header::LOCATION, HeaderValue::from_static("console/"));
        return Ok(response);
    }
    let path = if path.is_empty() { "index.html" } else { path };
    let found = FILES.get_file(path).zip(TYPES.iter().find(|(ending, _)| path.ends_with(ending)));
    let (file, (_, content_type)) = found.ok_or_else(|| ErrorKind::NotFound.error("the console has no such file"))?;
    let mut response = response::bytes(content_type, file.contents());
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-cache"),
        (header::REFERRER_POLICY, "no-referrer"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    Ok(response)
}

//! Reads TOML into a type, with errors that a person can act on.

use serde::de::DeserializeOwned;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

/// An error names the file and the line and, for an unknown key or value, the nearest valid one.
pub fn parse_toml<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T, FileError> {
    let line_at = |offset: usize| bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count() + 1;
    let text = str::from_utf8(bytes).map_err(|fault| {
        FileError(format!("{file}, line {}: not UTF-8; save the file as UTF-8", line_at(fault.valid_up_to())))
    })?;
    toml::from_str(text).map_err(|fault| {
        let line = fault.span().map(|span| format!(", line {}", line_at(span.start))).unwrap_or_default();
        // Word processors and web pages put these in, and they are hard to see.
        let is_lookalike = |c: &char| "“”‘’".contains(*c) || (c.is_whitespace() && !c.is_ascii());
        let culprit = fault.span().and_then(|span| text.get(span)?.chars().find(is_lookalike));
        let hint =
            culprit.map(|c| format!("; U+{:04X} is not a plain quote or space", u32::from(c))).unwrap_or_default();
        FileError(format!("{file}{line}: {}{hint}", with_suggestion(fault.message())))
    })
}

/// Serde writes "unknown field `x`, expected one of `a`, `b`".
fn with_suggestion(message: &str) -> String {
    if message == "invalid type: map, expected a sequence" {
        return "this table can come several times, so write it in double brackets, like [[http]]".into();
    }
    if let Some(start) = ["u64", "u32", "u16"].into_iter().find_map(|kind| message.strip_suffix(kind)) {
        return format!("{start}a whole number, with no quotes");
    }
    if let Some(start) = message.strip_suffix("a sequence") {
        return format!("{start}a list in square brackets");
    }
    let what = [("unknown field", "key"), ("unknown variant", "value")];
    let Some((_, what)) = what.iter().find(|(start, _)| message.starts_with(start)) else { return message.into() };
    let mut quoted = message.split('`').skip(1).step_by(2);
    let given = quoted.next().unwrap_or_default();
    let closeness = |valid: &str| strsim::jaro_winkler(&given.to_lowercase(), valid);
    match quoted.max_by(|a, b| closeness(a).total_cmp(&closeness(b))) {
        Some(nearest) => format!("unknown {what} `{given}`; the nearest valid one is `{nearest}`"),
        None => message.into(),
    }
}

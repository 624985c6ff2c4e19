//! A header or query value that may name secrets: `Bearer {{secret.orders_key}}`.

use serde::Deserialize;

use crate::ids::Name;

#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Template {
    /// Each secret, with the text before it.
    secrets: Vec<(String, Name)>,
    tail: String,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains(char::is_control) {
            return Err("the value must be on one line".into());
        }
        let (mut secrets, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, after)) = rest.split_once("{{") {
            let reference =
                after.split_once("}}").and_then(|(inner, tail)| Some((inner.trim().strip_prefix("secret.")?, tail)));
            let (name, tail) = reference.ok_or("write a secret as {{secret.NAME}}")?;
            secrets.push((before.to_owned(), name.parse().map_err(|error| format!("{error}"))?));
            rest = tail;
        }
        Ok(Self { secrets, tail: rest.to_owned() })
    }
}

impl Template {
    pub fn secrets(&self) -> impl Iterator<Item = &Name> {
        self.secrets.iter().map(|(_, name)| name)
    }

    /// Fails with the name of a secret that is not set.
    pub fn fill<'a>(&self, secret: impl Fn(&Name) -> Option<&'a str>) -> Result<String, &Name> {
        let mut text = String::new();
        for (before, name) in &self.secrets {
            text.extend([before, secret(name).ok_or(name)?]);
        }
        Ok(text + &self.tail)
    }
}

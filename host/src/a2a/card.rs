//! The Agent Card: what the agent says about itself, and what the host really serves for it.

use serde_json::{Map, Value, json};

use super::{Description, Version};

/// Below an agent's URL. The second is from before 0.3.
pub const PATHS: [&str; 2] = ["/.well-known/agent-card.json", "/.well-known/agent.json"];
const ONLY_V03: [&str; 5] =
    ["url", "preferredTransport", "protocolVersion", "supportsAuthenticatedExtendedCard", "security"];
const ONLY_V1: [&str; 2] = ["supportedInterfaces", "securityRequirements"];

/// The host's part of a card.
pub struct Offer<'a> {
    /// For an agent that gives no name or version of its own.
    pub fallback_name: &'a str,
    pub fallback_version: &'a str,
    /// With no trailing slash.
    pub url: &'a str,
    /// `host:port` and the routing key, if gRPC is to be listed.
    pub grpc: Option<(&'a str, &'a str)>,
    pub protocols: &'a [Version],
    pub has_extended_card: bool,
    pub needs_credentials: bool,
    /// Where to discover the issuer whose tokens are accepted too, and the scopes that they need.
    pub oidc: Option<(String, &'a [String])>,
    /// For the extended card alone: what the host holds the agent to.
    pub enforced: Option<Value>,
}

const ENFORCED: &str = "urn:agentyard:enforced:v1";

/// The unsigned card. If 0.3 is served, it also has that generation's fields, so that both accept it.
pub fn render(agent: &Description, offer: &Offer) -> Value {
    let or = |own: &str, fallback: &str| if own.is_empty() { fallback } else { own }.to_owned();
    let extra_skills = if offer.enforced.is_some() { &agent.extended_skills[..] } else { &[] };
    let mut card = json!({
        "name": or(&agent.name, offer.fallback_name),
        "description": agent.description,
        "version": or(&agent.version, offer.fallback_version),
        "supportedInterfaces": interfaces(offer),
        "capabilities": { "streaming": true, "pushNotifications": true, "extendedAgentCard": offer.has_extended_card },
        "defaultInputModes": agent.default_input_modes,
        "defaultOutputModes": agent.default_output_modes,
        "skills": agent.skills.iter().chain(extra_skills).collect::<Vec<_>>(),
    });
    let optional = [
        ("provider", json!(agent.provider)),
        ("documentationUrl", json!(agent.documentation_url)),
        ("iconUrl", json!(agent.icon_url)),
    ];
    for (key, value) in optional.into_iter().filter(|(_, value)| !value.is_null()) {
        card[key] = value;
    }
    let enforced = offer.enforced.iter().map(|params| {
        json!({ "uri": ENFORCED, "description": "What the host runs, and what it lets that reach.", "params": params })
    });
    // Only the host may speak under its own URI.
    let own = agent.extensions.iter().filter(|extension| extension.uri != ENFORCED).map(|extension| json!(extension));
    let extensions: Vec<_> = own.chain(enforced).collect();
    if !extensions.is_empty() {
        card["capabilities"]["extensions"] = extensions.into();
    }
    if offer.needs_credentials {
        card["securitySchemes"] = json!({ "bearer": { "httpAuthSecurityScheme": { "scheme": "bearer" } } });
        let mut either = vec![json!({ "schemes": { "bearer": {} } })];
        if let Some((url, scopes)) = &offer.oidc {
            card["securitySchemes"]["oidc"] = json!({ "openIdConnectSecurityScheme": { "openIdConnectUrl": url } });
            let scopes = if scopes.is_empty() { json!({}) } else { json!({ "list": scopes }) };
            either.push(json!({ "schemes": { "oidc": scopes } }));
        }
        card["securityRequirements"] = either.into();
    }
    if offer.protocols.contains(&Version::V03) {
        add_v03_fields(&mut card, offer);
    }
    card
}

fn interfaces(offer: &Offer) -> Vec<Value> {
    let interface = |url: &str, binding: &str, version: Version| json!({ "url": url, "protocolBinding": binding, "protocolVersion": version });
    let mut interfaces = Vec::new();
    if offer.protocols.contains(&Version::V1) {
        interfaces.extend(["JSONRPC", "HTTP+JSON"].map(|binding| interface(offer.url, binding, Version::V1)));
        if let Some((address, tenant)) = offer.grpc {
            let mut grpc = interface(address, "GRPC", Version::V1);
            grpc["tenant"] = tenant.into();
            interfaces.push(grpc);
        }
    }
    if offer.protocols.contains(&Version::V03) {
        interfaces.push(interface(offer.url, "JSONRPC", Version::V03));
    }
    interfaces
}

fn add_v03_fields(card: &mut Value, offer: &Offer) {
    card["url"] = offer.url.into();
    card["preferredTransport"] = "JSONRPC".into();
    card["protocolVersion"] = "0.3.0".into();
    card["supportsAuthenticatedExtendedCard"] = offer.has_extended_card.into();
    if offer.needs_credentials {
        let bearer = &mut card["securitySchemes"]["bearer"];
        bearer["type"] = "http".into();
        bearer["scheme"] = "bearer".into();
        let mut either = vec![json!({ "bearer": [] })];
        if let Some((url, scopes)) = &offer.oidc {
            card["securitySchemes"]["oidc"]["type"] = "openIdConnect".into();
            card["securitySchemes"]["oidc"]["openIdConnectUrl"] = url.as_str().into();
            either.push(json!({ "oidc": scopes }));
        }
        card["security"] = either.into();
    }
}

pub fn without_v03_fields(mut card: Value) -> Value {
    retain(&mut card, |key| !ONLY_V03.contains(&key));
    schemes(&mut card).for_each(|scheme| retain(scheme, |key| key.ends_with("SecurityScheme")));
    card
}

/// 0.3's own fields, less those that have their schema's default.
pub(super) fn as_v03_sdk_reads_it(mut card: Value) -> Value {
    retain(&mut card, |key| !ONLY_V1.contains(&key) && key != "preferredTransport" && key != "protocolVersion");
    retain(&mut card["capabilities"], |key| key != "extendedAgentCard");
    schemes(&mut card).for_each(|scheme| retain(scheme, |key| !key.ends_with("SecurityScheme") && key != "type"));
    card
}

fn schemes(card: &mut Value) -> impl Iterator<Item = &mut Value> {
    card.get_mut("securitySchemes").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut)
}

fn retain(object: &mut Value, keep: impl Fn(&str) -> bool) {
    if let Some(object) = object.as_object_mut() {
        object.retain(|key, _| keep(key));
    }
}

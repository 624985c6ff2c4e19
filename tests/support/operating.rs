//! Keys, the admin API and the commands that read the store.

use super::http::{self, Answer};
use super::{Agent, Host, Site, Value};

impl Site {
    /// `options` are those of `agentyard key create`.
    pub async fn key(&self, options: &str) -> String {
        self.words(&format!("key create {options}")).await.trim().into()
    }

    /// Runs a command that must succeed, and whose arguments have no spaces.
    pub async fn words(&self, command: &str) -> String {
        self.run(&command.split(' ').collect::<Vec<_>>(), "").await.ok()
    }

    pub async fn json(&self, command: &str) -> Value {
        serde_json::from_str(&self.words(&format!("{command} --json")).await).unwrap()
    }

    pub async fn story(&self, task: &Value) -> Value {
        self.json(&format!("trace {}", id(task))).await
    }
}

pub fn id(task: &Value) -> &str {
    task["id"].as_str().unwrap()
}

/// The texts of a story's entries of one kind.
pub fn entries<'a>(story: &'a Value, kind: &str) -> Vec<&'a str> {
    super::items(&story["timeline"])
        .iter()
        .filter(|entry| entry["kind"] == kind)
        .map(|entry| entry["text"].as_str().unwrap())
        .collect()
}

impl Agent {
    pub fn with_key(&self, key: &str) -> Self {
        self.header("authorization", &format!("Bearer {key}"))
    }
}

impl Host {
    /// `request` is like `GET tenants`. An empty key sends none.
    pub async fn admin(&self, key: &str, request: &str, body: &str) -> Answer {
        self.admin_with(key, request, "", body.as_bytes().to_vec()).await
    }

    async fn admin_with(&self, key: &str, request: &str, content_type: &str, body: Vec<u8>) -> Answer {
        let ((method, path), bearer) =
            (request.split_once(' ').unwrap(), if key.is_empty() { String::new() } else { format!("Bearer {key}") });
        http::send(
            method,
            &format!("{}/admin/{path}", self.url),
            &[("authorization", &bearer), ("content-type", content_type)],
            body,
        )
        .await
    }

    /// For a request that must succeed.
    pub async fn ask(&self, key: &str, request: &str) -> Value {
        let answer = self.admin(key, request, "").await;
        assert_eq!(answer.status, 200, "{request}: {}", answer.text);
        answer.json()
    }

    /// `agent` is like `acme/orders`.
    pub async fn upload(&self, key: &str, agent: &str, wasm: &[u8], grant: &str) -> Answer {
        let field = |name: &str| {
            format!("--boundary-7c1f\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n").into_bytes()
        };
        let form =
            [&field("component"), wasm, b"\r\n", &field("grant"), grant.as_bytes(), b"\r\n--boundary-7c1f--\r\n"]
                .concat();
        let request = format!("PUT tenants/{}", agent.replace('/', "/agents/"));
        self.admin_with(key, &request, "multipart/form-data; boundary=boundary-7c1f", form).await
    }
}

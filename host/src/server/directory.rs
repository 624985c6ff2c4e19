//! `GET /agents`: the cards of the agents that the caller may use.

use serde::Deserialize;
use serde_json::json;

use super::response::{self, JSON, Response};
use super::{Head, Server, rest};
use crate::a2a::{Error, Result};
use crate::catalog::Agent;

const MAX_PAGE: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Search {
    skill: Option<String>,
    tag: Option<String>,
    q: String,
    page_size: Option<usize>,
    page_token: String,
}

impl Search {
    fn matches(&self, agent: &Agent) -> bool {
        let about = &agent.component.description;
        let same = |a: &String, b: &String| a.to_lowercase() == b.to_lowercase();
        let text = || {
            let skills = about
                .skills
                .iter()
                .flat_map(|skill| [&skill.id, &skill.name, &skill.description].into_iter().chain(&skill.tags));
            let own = [&about.name, &about.description].into_iter().chain(skills).map(String::as_str);
            own.chain([agent.id.name.as_str()]).collect::<Vec<_>>().join(" ").to_lowercase()
        };
        let has_words = |text: String| self.q.to_lowercase().split_whitespace().all(|word| text.contains(word));
        self.skill
            .as_ref()
            .is_none_or(|wanted| about.skills.iter().any(|skill| same(&skill.id, wanted) || same(&skill.name, wanted)))
            && self
                .tag
                .as_ref()
                .is_none_or(|wanted| about.skills.iter().flat_map(|skill| &skill.tags).any(|tag| same(tag, wanted)))
            && (self.q.is_empty() || has_words(text()))
    }
}

impl Server {
    pub(super) async fn directory(&self, head: &Head) -> Result<Response> {
        let (search, proof): (Search, _) = (rest::query(head)?, self.prove(head, None).await?);
        let size = search.page_size.unwrap_or(MAX_PAGE);
        if !(1..=MAX_PAGE).contains(&size) {
            return Err(Error::invalid("pageSize", format!("must be from 1 to {MAX_PAGE}")));
        }
        let after = (!search.page_token.is_empty()).then(|| search.page_token.parse()).transpose();
        let after = after.map_err(|_| Error::invalid("pageToken", "is not one that this host gave out"))?;

        tokio::task::block_in_place(|| {
            let mut found = self.catalog.agents().into_iter().filter(|agent| {
                after.as_ref().is_none_or(|after| agent.id > *after)
                    && proof.identity_at(agent).is_ok()
                    && search.matches(agent)
            });
            let page: Vec<_> = found.by_ref().take(size).collect();
            let next = found.next().and(page.last()).map(|last| last.id.to_string()).unwrap_or_default();
            let cards: Vec<_> = page.iter().map(|agent| self.card(head, agent, false).json.clone()).collect();
            Ok(response::json(JSON, &json!({ "agents": cards, "nextPageToken": next })))
        })
    }
}

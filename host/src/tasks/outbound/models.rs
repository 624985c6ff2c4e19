//! `llm.chat`, and the counting of tokens.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::{Answers, Outbound, Outcome, fault};
use crate::a2a::Base64;
use crate::clients::llm::{self, Answer, Prompt};
use crate::egress::Holder;
use crate::sandbox::journal::{Cause, Fault, News};
use crate::tasks::recorder::Recorder;
use crate::telemetry::Trace;

/// One call's tokens. They are guessed as it goes, so that a call which is dropped or cut off is paid for too.
struct Tab {
    turn: Arc<Recorder>,
    charged: u64,
}

impl Tab {
    /// False if that passes the turn's or the call tree's budget.
    fn settle_at(&mut self, total: u64) -> bool {
        let (budgets, before) =
            ([&self.turn.tokens, &self.turn.tree.tokens], std::mem::replace(&mut self.charged, total));
        budgets.iter().for_each(|budget| budget.refund(before.saturating_sub(total)));
        budgets.map(|budget| budget.spend(total.saturating_sub(before))) == [true; 2]
    }

    fn left(&self) -> u64 {
        self.turn.tokens.left().min(self.turn.tree.tokens.left())
    }

    fn spent(&self) -> Fault {
        let (own, tree) = (&self.turn.tokens, &self.turn.tree.tokens);
        let limit = if tree.left() < own.left() { tree.limit } else { own.limit };
        Cause::Quota.fault(format!("the token budget is spent (limit: tokens = {limit})"))
    }
}

/// No answer is this long, and a sum of such numbers cannot overflow.
const MAX_REPORTED: u64 = 1 << 32;

impl Outbound {
    pub(super) async fn chat(self: Arc<Self>, request: String, trace: Trace) -> Outcome<Answers> {
        let prompt = crate::heavy::run(request.len(), || Prompt::parse(&request))
            .map_err(|problem| Cause::Invalid.fault(problem))?;
        let (agent, config) = (&self.turn.agent, &self.turn.service.config);
        let granted =
            agent.grant.llm.models.iter().find(|name| prompt.model.as_ref().is_none_or(|wanted| wanted == *name));
        let Some((name, model)) = granted.and_then(|name| config.models.get_key_value(name)) else {
            let wanted = format!("{:.100}", prompt.model.as_deref().unwrap_or("MODEL"));
            let remedy = format!("[llm]\nmodels = [{}]\n", toml::Value::from(&*wanted));
            return Err(self
                .refuse("llm-refused", format!("the model {wanted}"), "the grant does not list it under [llm]", remedy)
                .await);
        };
        agent.account.check_tokens(self.turn.tokens.used()).map_err(|error| Cause::Quota.fault(error))?;
        let (mut tab, asked) = (Tab { turn: self.turn.clone(), charged: 0 }, prompt.tokens);
        if tab.left() <= asked {
            return Err(tab.spent());
        }
        tab.settle_at(asked);
        let body = prompt.into_body(model.model.as_ref().unwrap_or(name), tab.left());
        let chunks = llm::chat(&*self.line(&model.rule, Holder::Operator, &trace), &model.url, body).await;
        let chunks = chunks.inspect_err(|error| _ = error.did_nothing() && tab.settle_at(0)).map_err(fault)?;

        let answers = stream::try_unfold(Some((chunks, Answer::default(), tab)), move |state| async move {
            let Some((mut chunks, mut answer, mut tab)) = state else { return Ok(None) };
            while let Some(chunk) = chunks.try_next().await.map_err(|error| Cause::OutcomeUnknown.fault(error))? {
                let (text, guessed) = (answer.add(&chunk), tab.charged);
                let total =
                    answer.reported_tokens.map_or(asked + answer.guessed_tokens, |reported| reported.min(MAX_REPORTED));
                // An answer that is already whole is handed over, whatever it turns out to have cost.
                if !tab.settle_at(total) && total > guessed && !answer.is_whole() {
                    return Err(tab.spent());
                }
                if !text.is_empty() {
                    let piece = News::Piece(Base64(json!({ "text": text }).to_string().into()));
                    return Ok(Some((piece, Some((chunks, answer, tab)))));
                }
            }
            Ok(Some((News::only(&answer.finish(tab.charged).map_err(fault)?), None)))
        });
        Ok(answers.boxed())
    }
}

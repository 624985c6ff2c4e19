use super::{Answer, refusal};
use crate::a2a::Base64;
use crate::policy::StateScope;
use crate::sandbox::guest::Guest;
use crate::sandbox::journal::{Answer as Told, Step};
use crate::sandbox::wit::{model, state};
use crate::sandbox::{StateChange, StateResult};

const MAX_KEY: usize = 512;

fn step(verb: &str, scope: StateScope, key: &str, value: Option<&[u8]>) -> Step {
    Step::new(format!("{verb} the {} state '{key:.60}'", scope.as_str()), [key.as_bytes()].into_iter().chain(value))
}

impl Guest {
    fn state_scope<'a>(
        &self,
        scope: state::Scope,
        keys: impl IntoIterator<Item = &'a String>,
    ) -> Result<StateScope, model::Error> {
        let scope = match scope {
            state::Scope::Task => StateScope::Task,
            state::Scope::Context => StateScope::Context,
            state::Scope::Agent => StateScope::Agent,
        };
        if !self.grant.state.scopes.contains(&scope) {
            let name = scope.as_str();
            return Err(refusal(
                "not-granted",
                format!("the grant does not list \"{name}\" in `scopes` under [state]"),
            ));
        }
        if keys.into_iter().any(|key| key.len() > MAX_KEY) {
            return Err(refusal("invalid", format!("a key may have at most {MAX_KEY} bytes")));
        }
        Ok(scope)
    }

    async fn change_state(&mut self, scope: state::Scope, change: StateChange) -> Answer<bool> {
        let scope = match self.state_scope(scope, [&change.key]) {
            Ok(scope) => scope,
            Err(refused) => return Ok(Err(refused)),
        };
        let quota = self.grant.state.size;
        let step = step("writes", scope, &change.key, change.value.as_deref());
        let result = match self.journal.answer(&step)? {
            Some(Told::Verdict(result)) => result,
            Some(_) => StateResult::Written,
            None => self.turn()?.change_state(scope, change, step.answered(Told::Awaited)).await?,
        };
        Ok(match result {
            StateResult::Written => Ok(true),
            StateResult::NotAsExpected => Ok(false),
            StateResult::OverQuota => Err(refusal("quota", format!("the state is full (limit: state size = {quota})"))),
        })
    }
}

impl state::Host for Guest {
    async fn get(&mut self, scope: state::Scope, key: String) -> Answer<Option<Vec<u8>>> {
        let scope = match self.state_scope(scope, [&key]) {
            Ok(scope) => scope,
            Err(refused) => return Ok(Err(refused)),
        };
        let step = step("reads", scope, &key, None);
        Ok(Ok(match self.journal.answer(&step)? {
            Some(Told::Bytes(value)) => Some(value.0.into()),
            Some(_) => None,
            None => {
                let value = self.turn()?.state(scope, key).await?;
                self.journal.record(
                    step.answered(value.clone().map_or(Told::Nothing, |value| Told::Bytes(Base64(value.into())))),
                );
                value
            }
        }))
    }

    async fn set(&mut self, scope: state::Scope, key: String, value: Option<Vec<u8>>) -> Answer<()> {
        Ok(self.change_state(scope, StateChange { key, expected: None, value }).await?.map(drop))
    }

    async fn swap(
        &mut self,
        scope: state::Scope,
        key: String,
        expected: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Answer<bool> {
        self.change_state(scope, StateChange { key, expected: Some(expected), value }).await
    }

    async fn keys(&mut self, scope: state::Scope, prefix: String, after: Option<String>) -> Answer<Vec<String>> {
        let scope = match self.state_scope(scope, after.iter().chain([&prefix])) {
            Ok(scope) => scope,
            Err(refused) => return Ok(Err(refused)),
        };
        let step = step("lists", scope, &prefix, after.as_deref().map(str::as_bytes));
        Ok(Ok(match self.journal.answer(&step)? {
            Some(Told::Keys(keys)) => keys,
            Some(_) => Vec::new(),
            None => {
                let keys = self.turn()?.state_keys(scope, prefix, after).await?;
                self.journal.record(step.answered(Told::Keys(keys.clone())));
                keys
            }
        }))
    }
}

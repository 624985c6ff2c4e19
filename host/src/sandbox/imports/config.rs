use crate::sandbox::guest::Guest;
use crate::sandbox::wit::config;

impl config::Host for Guest {
    fn get(&mut self, key: String) -> wasmtime::Result<Option<String>> {
        Ok(self.grant.config.get(&key).map(|value| value.0.clone()))
    }
}

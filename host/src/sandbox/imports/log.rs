use tracing::Level;

use crate::sandbox::guest::Guest;
use crate::sandbox::wit::log;

impl log::Host for Guest {
    fn write(&mut self, level: log::Level, text: String) -> wasmtime::Result<()> {
        let level = match level {
            log::Level::Debug => Level::DEBUG,
            log::Level::Info => Level::INFO,
            log::Level::Warn => Level::WARN,
            log::Level::Error => Level::ERROR,
        };
        Ok(self.console.log(level, &text)?)
    }
}

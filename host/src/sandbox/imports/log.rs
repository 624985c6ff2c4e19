use crate::sandbox::guest::Guest;
use crate::sandbox::wit::log;
use crate::telemetry::Level;

impl log::Host for Guest {
    fn write(&mut self, level: log::Level, text: String) -> wasmtime::Result<()> {
        let level = match level {
            log::Level::Debug => Level::Debug,
            log::Level::Info => Level::Info,
            log::Level::Warn => Level::Warn,
            log::Level::Error => Level::Error,
        };
        Ok(self.console.log(level, &text)?)
    }
}

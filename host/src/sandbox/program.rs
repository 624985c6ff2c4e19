//! A compiled component, checked against the agent world and linked.

use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use wasmtime::component::Component;

use super::Sandbox;
use super::engine::TABLES_PER_SLOT;
use super::guest::Guest;
use super::wit::AgentPre;
use crate::ids::Digest;

const HANDLER: &str = "agentyard:agent/handler";
const WASM_PAGE: usize = 64 << 10;

pub struct Program {
    pub(super) linked: AgentPre<Guest>,
    pub(super) slots: u32,
    /// At most; the component says only how large its largest memory is.
    pub(super) initial_memory: usize,
}

impl Sandbox {
    pub fn is_compiled(&self, digest: Digest) -> bool {
        self.compiler.path(digest).exists()
    }

    /// None if it has not been compiled for this engine.
    pub fn load_compiled(&self, digest: Digest) -> Option<Program> {
        self.link(&self.compiler.path(digest)).ok()
    }

    /// Uses the compiled code from an earlier call, if it is there and loads.
    pub async fn compile(&self, digest: Digest, wasm: &[u8]) -> anyhow::Result<Program> {
        if let Some(program) = tokio::task::block_in_place(|| self.load_compiled(digest)) {
            return Ok(program);
        }
        check_preamble(wasm)?;
        let path = self.compiler.compile(digest, wasm).await?;
        tokio::task::block_in_place(|| self.link(&path))
    }

    /// If this fails, the next tidying removes it.
    pub fn forget_compiled(&self, digest: Digest) {
        let _ = std::fs::remove_file(self.compiler.path(digest));
    }

    /// Removes all other compiled code.
    pub fn keep_compiled(&self, digests: &[Digest]) -> std::io::Result<()> {
        self.compiler.keep(digests)
    }

    fn link(&self, compiled: &Path) -> anyhow::Result<Program> {
        #[expect(unsafe_code)]
        // SAFETY: only our own compiler writes to this folder, and it moves a file in only when that is whole and
        // on disk. What users supply is always compiled, never deserialized.
        let component = unsafe { Component::deserialize_file(&self.engine, compiled) };
        let component =
            component.map_err(|error| anyhow!("it needs more than an instance may have: {}", error.root_cause()))?;

        let world = component.component_type();
        let exports: Vec<_> = world.exports(&self.engine).map(|(name, _)| name).collect();
        if !exports.iter().any(|name| name.split('@').next() == Some(HANDLER)) {
            let found = if exports.is_empty() { "nothing".into() } else { exports.join(", ") };
            bail!("it is a component of another world: it exports {found:.300}, and an agent exports {HANDLER}");
        }
        let imports = self.linker.instantiate_pre(&component).map_err(anyhow::Error::from);
        let linked = AgentPre::new(imports.context("it imports something that this host does not offer")?);
        let linked =
            linked.map_err(anyhow::Error::from).context("it was built for another version of the agent world")?;

        let needs = component.resources_required().context("it instantiates modules that it does not contain")?;
        let slots = needs.num_memories.max(needs.num_tables.div_ceil(TABLES_PER_SLOT)).max(1);
        ensure!(
            slots as usize <= self.loading.slots(),
            "it needs {slots} instance slots; raise `running` under [limits]"
        );
        let largest = needs.max_initial_memory_size.unwrap_or(0) as usize * WASM_PAGE;
        Ok(Program { linked, slots, initial_memory: largest * needs.num_memories as usize })
    }
}

/// The first eight bytes tell a component from a core module, and from other files.
fn check_preamble(wasm: &[u8]) -> anyhow::Result<()> {
    match wasm {
        [] => bail!("the file is empty"),
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => {
            bail!(
                "it is a core module, not a component; build for wasm32-wasip2, or wrap it with `wasm-tools component new`"
            )
        }
        _ => bail!("it is not a WebAssembly file"),
    }
}

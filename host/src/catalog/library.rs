//! Components by digest: stored once, compiled once, and in memory only while they are called.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use anyhow::{Context, anyhow};
use parking_lot::Mutex;
use tokio::task::block_in_place;

use crate::a2a::Description;
use crate::ids::Digest;
use crate::sandbox::{Program, Sandbox, loaded_programs};
use crate::store::Store;

pub struct Component {
    pub description: Description,
    code: Arc<Code>,
}

impl Component {
    pub fn digest(&self) -> Digest {
        self.code.digest
    }
}

/// Shared by every agent and turn with this digest.
struct Code {
    digest: Digest,
    program: Mutex<Option<Arc<Program>>>,
    loading: tokio::sync::Mutex<()>,
    used: AtomicBool,
}

pub struct Library {
    pub sandbox: Sandbox,
    store: Arc<Store>,
    held: Mutex<HashMap<Digest, Weak<Code>>>,
    /// In the order in which they are considered for unloading.
    loaded: Mutex<VecDeque<Weak<Code>>>,
    /// Held for writing while pruning, so that nothing is removed just as it comes back into use.
    pruning: tokio::sync::RwLock<()>,
}

impl Library {
    pub fn new(sandbox: Sandbox, store: Arc<Store>) -> Arc<Self> {
        Arc::new(Self {
            sandbox,
            store,
            held: Mutex::default(),
            loaded: Mutex::default(),
            pruning: tokio::sync::RwLock::default(),
        })
    }

    /// Checks, compiles and stores a component, unless that was done before.
    pub async fn add(&self, digest: Digest, wasm: Arc<[u8]>) -> anyhow::Result<Arc<Component>> {
        let _not_pruning = self.pruning.read().await;
        let code = self.code(digest);
        let loading = code.loading.lock().await;
        let description = match self.store.description(digest).await? {
            Some(known) if self.sandbox.is_compiled(digest) => {
                self.store.keep_component(digest).await?;
                Description::parse(&known)?
            }
            _ => {
                let program = Arc::new(self.sandbox.compile(digest, &wasm).await?);
                let json = self.sandbox.describe(program).await.context("its `describe` failed")?;
                let description =
                    Description::parse(&json).context("its `describe` returned an invalid description")?;
                self.store.put_component(digest, wasm, json).await?;

                description
            }
        };
        drop(loading);
        Ok(Arc::new(Component { description, code }))
    }

    /// A component that a task pins, which may have left the folder.
    pub async fn stored(&self, digest: Digest) -> anyhow::Result<Arc<Component>> {
        let json = self.store.description(digest).await?.ok_or_else(|| missing(digest))?;
        Ok(Arc::new(Component { description: Description::parse(&json)?, code: self.code(digest) }))
    }

    pub async fn program(&self, Component { code, .. }: &Component) -> anyhow::Result<Arc<Program>> {
        code.used.store(true, Relaxed);
        if let Some(program) = code.program.lock().clone() {
            return Ok(program);
        }
        let _loading = code.loading.lock().await;
        if let Some(program) = code.program.lock().clone() {
            return Ok(program);
        }
        let program = match block_in_place(|| self.sandbox.load_compiled(code.digest)) {
            Some(program) => program,
            None => {
                let wasm = self.store.wasm(code.digest).await?.ok_or_else(|| missing(code.digest))?;
                Box::pin(self.sandbox.compile(code.digest, &wasm)).await?
            }
        };
        self.make_room_for(code);
        Ok(code.program.lock().insert(Arc::new(program)).clone())
    }

    /// One that was called since it was last considered gets a second chance.
    fn make_room_for(&self, code: &Arc<Code>) {
        let (mut loaded, most) = (self.loaded.lock(), loaded_programs());
        while loaded.len() >= most
            && let Some(oldest) = loaded.pop_front()
        {
            match oldest.upgrade() {
                Some(code) if code.used.swap(false, Relaxed) => loaded.push_back(oldest),
                Some(code) => drop(code.program.lock().take()),
                None => {}
            }
        }
        loaded.push_back(Arc::downgrade(code));
    }

    /// Unloads what was not called since the last time, and removes what no agent or task needs any more.
    pub(super) async fn tidy(&self, uploaded: Vec<Digest>) -> anyhow::Result<()> {
        let Ok(_pruning) = self.pruning.try_write() else { return Ok(()) };
        self.held.lock().retain(|_, code| code.strong_count() > 0);
        let held: Vec<_> = self.held.lock().values().filter_map(Weak::upgrade).collect();
        for idle in held.iter().filter(|code| !code.used.swap(false, Relaxed)) {
            idle.program.lock().take();
        }
        self.loaded.lock().retain(|code| code.upgrade().is_some_and(|code| code.program.lock().is_some()));
        let kept = self.store.prune_components(held.iter().map(|code| code.digest).chain(uploaded).collect()).await?;
        Ok(block_in_place(|| self.sandbox.keep_compiled(&kept))?)
    }

    /// Removes those of these that no agent or task is using.
    pub(super) async fn forget(&self, mut digests: Vec<Digest>) -> crate::store::Result<()> {
        digests.retain(|digest| self.held.lock().get(digest).is_none_or(|code| code.strong_count() == 0));
        digests.iter().for_each(|digest| self.sandbox.forget_compiled(*digest));
        if digests.is_empty() { Ok(()) } else { self.store.remove_components(digests).await }
    }

    fn code(&self, digest: Digest) -> Arc<Code> {
        let mut held = self.held.lock();
        held.get(&digest).and_then(Weak::upgrade).unwrap_or_else(|| {
            let code =
                Arc::new(Code { digest, program: Mutex::default(), loading: Default::default(), used: false.into() });
            held.insert(digest, Arc::downgrade(&code));
            code
        })
    }
}

fn missing(digest: Digest) -> anyhow::Error {
    anyhow!("the component {digest} is not in the store")
}

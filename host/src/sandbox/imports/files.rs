//! `[[files]]`. Wasmtime confines paths to their mount; this adds what it lacks, a cap on scratch space and on
//! open files, by standing in front of each `wasi:filesystem` function that can use either up.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use bytes::Bytes;
use tempfile::TempDir;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DirectoryEntryStream, ErrorCode, Host, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsResult, OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::policy::{Grant, Mount, MountSource, Size};
use crate::sandbox::Stop;
use crate::sandbox::guest::Guest;
use crate::sandbox::journal::checksum;

/// Each holds one of the host's file descriptors.
const MAX_OPEN_FILES: usize = 64;
/// Each holds all of its folder's names in the host's memory.
const MAX_LISTINGS: usize = 16;
/// What a new file or folder costs, and so the least that a write far from the last one can.
const BLOCK: u64 = 4096;

#[derive(Default)]
pub struct Files {
    scratch: Vec<TempDir>,
    quota: Option<Arc<Quota>>,
    open: Vec<Weak<File>>,
}

/// Counts all that is written to the turn's scratch folders. Removing a file gives nothing back.
struct Quota {
    limit: Size,
    used: AtomicU64,
}

impl Quota {
    fn spend(&self, bytes: u64) -> Result<(), Stop> {
        let fits = |used: u64| used.checked_add(bytes).filter(|used| *used <= self.limit.0 as u64);
        let over = |_| Stop::limit("wrote too much to its scratch folder", "scratch", self.limit);
        self.used.fetch_update(Relaxed, Relaxed, fits).map(drop).map_err(over)
    }
}

/// Below a tenant's `home`, no link or `..` on the way may lead out of it.
pub fn open_mount(home: Option<&Path>, folder: &Path) -> std::io::Result<File> {
    let start = cap_primitives::fs::open_ambient_dir(home.unwrap_or(folder), cap_primitives::ambient_authority())?;
    if home.is_some() { cap_primitives::fs::open_dir(&start, folder) } else { Ok(start) }
}

impl Files {
    pub fn mount(grant: &Grant, scratch_root: &Path, wasi: &mut WasiCtxBuilder) -> wasmtime::Result<Self> {
        let (mut files, mut limit) = (Self::default(), 0);
        for Mount { path, source } in &grant.files {
            match source {
                MountSource::Folder(folder) => {
                    // Wasmtime takes only a path, and this one cannot be swapped for a link meanwhile.
                    let opened = open_mount(grant.home.as_deref(), folder)?;
                    wasi.preopened_dir(format!("/dev/fd/{}", opened.as_raw_fd()), path, FsPerms::ReadOnly)?
                }
                MountSource::Scratch(size) => {
                    limit += size.0;
                    let folder = files.scratch.push_mut(TempDir::new_in(scratch_root)?);
                    wasi.preopened_dir(folder, path, FsPerms::ReadWrite)?
                }
            };
        }
        files.quota = (!files.scratch.is_empty()).then(|| Arc::new(Quota { limit: Size(limit), used: 0.into() }));
        Ok(files)
    }

    /// With no scratch folder, every write is refused anyway.
    fn spend(&self, bytes: u64) -> Result<(), Stop> {
        self.quota.as_ref().map_or(Ok(()), |quota| quota.spend(bytes))
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        if !self.scratch.is_empty() {
            let folders = std::mem::take(&mut self.scratch);
            tokio::task::spawn_blocking(|| drop(folders));
        }
    }
}

type Fd = Resource<Descriptor>;

impl Guest {
    /// Pays for the hole that a write at `offset` would leave, since it can later be filled a byte per block.
    fn spend_up_to(&self, fd: &Fd, offset: u64) -> wasmtime::Result<()> {
        let Descriptor::File(file) = self.table.get(fd)? else { return Ok(()) };
        Ok(self.files.spend(offset.saturating_sub(file.file.metadata()?.len()))?)
    }

    fn counted(
        &mut self,
        opened: FsResult<Resource<DynOutputStream>>,
    ) -> wasmtime::Result<FsResult<Resource<DynOutputStream>>> {
        if let (Ok(stream), Some(quota)) = (&opened, self.files.quota.clone()) {
            let slot = self.table.get_mut(stream)?;
            let inner = std::mem::replace(slot, Box::new(wasmtime_wasi::p2::pipe::ClosedOutputStream));
            *slot = Box::new(Counted { inner, quota });
        }
        Ok(opened)
    }

    fn note_open(&mut self, fd: &Fd) -> wasmtime::Result<()> {
        let file = match self.table.get(fd)? {
            Descriptor::File(file) => &file.file,
            Descriptor::Dir(dir) => &dir.dir,
        };
        // A stream keeps its file open after the descriptor is dropped.
        self.files.open.retain(|file| file.strong_count() > 0);
        self.files.open.push(Arc::downgrade(file));
        if self.files.open.len() > MAX_OPEN_FILES {
            return Err(Stop::limit("has too many files open", "open files", MAX_OPEN_FILES).into());
        }
        Ok(())
    }
}

pub fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    let mut types = linker.instance("wasi:filesystem/types@0.2.12")?;
    macro_rules! replace {
        ($name:literal, |$guest:ident, $($arg:ident: $type:ty),*| $body:block) => {
            types.func_wrap_async(concat!("[method]descriptor.", $name), |mut store, ($($arg,)*): ($($type,)*)| {
                Box::new(async move {
                    let $guest: &mut Guest = store.data_mut();
                    let result: FsResult<_> = $body;
                    Ok((match result {
                        Ok(value) => Ok(value),
                        Err(error) => Err($guest.filesystem().convert_error_code(error)?),
                    },))
                })
            })?;
        };
    }

    replace!("open-at", |guest, fd: Fd, lookup: PathFlags, path: String, how: OpenFlags, flags: DescriptorFlags| {
        guest.files.spend(if how.contains(OpenFlags::CREATE) { BLOCK } else { 0 })?;
        let opened = guest.filesystem().open_at(fd, lookup, path, how, flags).await;
        opened.iter().try_for_each(|fd| guest.note_open(fd))?;
        opened
    });
    replace!("read-directory", |guest, fd: Fd| {
        if guest.table.iter_mut().filter(|entry| entry.is::<DirectoryEntryStream>()).count() >= MAX_LISTINGS {
            return Err(Stop::limit("is listing too many folders at once", "listings", MAX_LISTINGS).into());
        }
        guest.filesystem().read_directory(fd).await
    });
    replace!("read", |guest, fd: Fd, most: u64, offset: u64| {
        let read = guest.filesystem().read(fd, most, offset).await;
        guest.journal.timed(&[checksum(read.iter().map(|(bytes, _)| &bytes[..]))])?;
        read
    });
    replace!("create-directory-at", |guest, fd: Fd, path: String| {
        guest.files.spend(BLOCK)?;
        guest.filesystem().create_directory_at(fd, path).await
    });
    replace!("write", |guest, fd: Fd, bytes: Vec<u8>, offset: u64| {
        guest.spend_up_to(&fd, offset)?;
        guest.files.spend(bytes.len() as u64)?;
        guest.filesystem().write(fd, bytes, offset).await
    });
    replace!("set-size", |guest, fd: Fd, size: u64| {
        guest.spend_up_to(&fd, size)?;
        guest.filesystem().set_size(fd, size).await
    });
    replace!("write-via-stream", |guest, fd: Fd, offset: u64| {
        guest.spend_up_to(&fd, offset)?;
        let opened = guest.filesystem().write_via_stream(fd, offset);
        guest.counted(opened)?
    });
    replace!("append-via-stream", |guest, fd: Fd| {
        let opened = guest.filesystem().append_via_stream(fd);
        guest.counted(opened)?
    });
    // A folder that lasts one turn has no use for links, and most escapes from such sandboxes have needed one.
    replace!("link-at", |guest, _from: Fd, _lookup: PathFlags, _old: String, _to: Fd, _new: String| {
        FsResult::<()>::Err(ErrorCode::NotPermitted.into())
    });
    replace!("symlink-at", |guest, _fd: Fd, _old: String, _new: String| {
        FsResult::<()>::Err(ErrorCode::NotPermitted.into())
    });
    Ok(())
}

struct Counted {
    inner: DynOutputStream,
    quota: Arc<Quota>,
}

#[async_trait]
impl Pollable for Counted {
    async fn ready(&mut self) {
        self.inner.ready().await;
    }
}

/// The trait's other writes go through `write`.
#[async_trait]
impl OutputStream for Counted {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.quota.spend(bytes.len() as u64).map_err(|stop| StreamError::Trap(stop.into()))?;
        self.inner.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.inner.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.inner.check_write()
    }

    async fn cancel(&mut self) {
        self.inner.cancel().await;
    }
}

//! What agents call in the benchmark. `/held` answers only after `/release`; any other path answers at once.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use axum::routing::get;
use axum::serve::ListenerExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::Semaphore;

static HELD: AtomicUsize = AtomicUsize::new(0);
static RELEASE: Semaphore = Semaphore::const_new(0);

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let descriptors = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors })?;
    let held = async || {
        HELD.fetch_add(1, Relaxed);
        let _closed = RELEASE.acquire().await;
        "done"
    };
    let routes = axum::Router::new()
        .route("/held", get(held))
        .route("/count", get(async || HELD.load(Relaxed).to_string()))
        .route("/release", get(async || RELEASE.close()))
        .fallback(async |_: bytes::Bytes| "done");
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(4096)?;
    println!("serving at http://{}", listener.local_addr()?);
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await?)
}

//! An outbound call in flight. A background task feeds it, one piece ahead of the guest, and journals what it brings.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::io::as_before;
use super::{Answer, refusal};
use crate::sandbox::guest::Guest;
use crate::sandbox::journal::{Cause, Earlier, Fault, Journal, Mode, News, Step};
use crate::sandbox::wit::{calls, http, model};
use crate::sandbox::{Feed, Order, Request, Turn};
use crate::telemetry::{Note, NoteKind};

pub struct Call {
    news: mpsc::Receiver<News>,
    /// Received, and not yet taken. The end and a failure stay here.
    next: Option<News>,
    head: Option<http::Head>,
    _work: Option<AbortOnDropHandle<()>>,
}

impl From<Fault> for model::Error {
    fn from(fault: Fault) -> Self {
        refusal(fault.cause.code(), fault.message)
    }
}

impl Request {
    pub fn kind(&self) -> NoteKind {
        match self {
            Self::Http { .. } => NoteKind::Http,
            Self::FindPeers { .. } | Self::SendToPeer { .. } | Self::CancelAtPeer { .. } => NoteKind::Peer,
            Self::Chat(_) => NoteKind::Llm,
            Self::ListTools | Self::InvokeTool { .. } => NoteKind::Tool,
        }
    }
    /// Whether an attempt may send it although an earlier one may have. For a peer, the task service decides.
    fn may_repeat(&self, heard_back: bool) -> bool {
        match self {
            Self::Http { method, .. } => method.is_safe() && !heard_back,
            Self::FindPeers { .. } | Self::SendToPeer { .. } | Self::CancelAtPeer { .. } | Self::ListTools => true,
            Self::Chat(_) | Self::InvokeTool { .. } => false,
        }
    }
}

/// Carries one call's news to the guest.
struct Pump {
    journal: Arc<Journal>,
    guest: mpsc::Sender<News>,
}

impl Pump {
    /// False once there is nothing more to do.
    async fn deliver(&self, news: News) -> bool {
        let goes_on = !news.is_final();
        self.guest.send(news).await.is_ok() && goes_on
    }

    async fn record(&self, number: u32, mut feed: Feed, to_save: Option<Arc<dyn Turn>>) {
        loop {
            let news = feed.next().await.unwrap_or(News::End);
            self.journal.record_news(number, &news);
            if news.is_final() {
                // Its place among the concurrent calls is free before the guest knows that it has ended.
                drop(feed);
                to_save.inspect(|turn| turn.save_journal());
                self.deliver(news).await;
                return;
            }
            if !self.deliver(news).await {
                return;
            }
        }
    }
}

impl Guest {
    /// `shape` may wrap the feed, and what it makes of it is what is recorded.
    pub(super) fn start_call(
        &mut self,
        step: Step,
        request: Request,
        shape: impl FnOnce(Feed) -> Feed + Send + 'static,
    ) -> Result<Call> {
        let earlier = self.journal.earlier_call(&step)?;
        let outside = self.outside();
        let to_save =
            self.turn.clone().filter(|_| !request.may_repeat(false) || matches!(request, Request::SendToPeer { .. }));
        let start = move |order| match outside {
            Some(outside) => shape(outside.call(order)),
            None => {
                futures_util::stream::iter([News::Failed(Cause::Invalid.fault("`describe` may not call out"))]).boxed()
            }
        };
        let (sender, news) = mpsc::channel(1);
        let pump = Pump { journal: self.journal.clone(), guest: sender };
        let work = match earlier {
            None => {
                let number = self.journal.record_call(step);
                let feed = start(Order { number, again: false, request });
                tokio::spawn(async move { pump.record(number, feed, to_save).await })
            }
            Some(Earlier { number, news }) => tokio::spawn(async move {
                let (is_open, kind) = (!news.last().is_some_and(News::is_final), request.kind());
                let request = (is_open && request.may_repeat(!news.is_empty())).then_some(request);
                for news in news {
                    if !pump.deliver(news).await {
                        return;
                    }
                }
                if pump.journal.mode() == Some(Mode::Trial) {
                    pump.deliver(News::Failed(Fault::cut_off())).await;
                    return;
                }
                pump.journal.until_caught_up().await;
                let feed = match request {
                    Some(request) => start(Order { number, again: true, request }),
                    None => {
                        let text = format!(
                            "{}: outcome-unknown ({})",
                            step.0.trim_start_matches("sends "),
                            Fault::cut_off().message
                        );
                        to_save.iter().for_each(|turn| turn.note(Note::now(kind, &text)));
                        futures_util::stream::iter([News::Failed(Fault::cut_off())]).boxed()
                    }
                };
                pump.record(number, feed, to_save).await;
            }),
        };
        Ok(Call { news, next: None, head: None, _work: Some(AbortOnDropHandle::new(work)) })
    }

    /// Waits for a call's next news.
    pub(super) async fn advance(&mut self, call: &Resource<Call>) -> Result<News> {
        let (is_repeated, call) = (self.journal.timing()?.is_some(), self.table.get_mut(call)?);
        let news = if is_repeated { as_before(call.take()).await? } else { call.take().await };
        self.journal.timed(&[])?;
        Ok(news)
    }

    pub(super) async fn head(&mut self, call: &Resource<Call>) -> Answer<http::Head> {
        if self.table.get(call)?.head.is_none()
            && let News::Failed(fault) = self.advance(call).await?
        {
            return Ok(Err(fault.into()));
        }
        Ok(self.table.get(call)?.head.clone().ok_or_else(|| refusal("invalid", "this call has no HTTP response")))
    }
}

impl Call {
    /// For a fault that follows from the request alone, and so needs no record.
    pub(super) fn failed(fault: Fault) -> Self {
        Self { news: mpsc::channel(1).1, next: Some(News::Failed(fault)), head: None, _work: None }
    }
    fn poll_news(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.next.is_none() {
            let lost = || News::Failed(Cause::Broken.fault("the host lost the call"));
            self.next = Some(std::task::ready!(self.news.poll_recv(cx)).unwrap_or_else(lost));
        }
        Poll::Ready(())
    }

    pub(super) async fn take(&mut self) -> News {
        poll_fn(|cx| self.poll_news(cx)).await;
        let news = self.next.take().expect("just received");
        match &news {
            News::Head { status, headers } => {
                let text = |(name, value): &(String, crate::a2a::Base64)| {
                    (name.clone(), String::from_utf8_lossy(&value.0).into())
                };
                self.head = Some(http::Head { status: *status, headers: headers.iter().map(text).collect() });
            }
            News::Failed(_) => self.next = Some(news.clone()),
            _ => self.next = news.is_final().then_some(News::End),
        }
        news
    }
}

impl calls::HostCall for Guest {
    async fn read(&mut self, call: Resource<Call>) -> Answer<Option<Vec<u8>>> {
        loop {
            return Ok(match self.advance(&call).await? {
                News::Head { .. } => continue,
                News::Piece(bytes) | News::LastPiece(bytes) => Ok(Some(bytes.0.into())),
                News::Update(_) => Err(refusal("invalid", "read a call to a peer with `peers.next`")),
                News::End => Ok(None),
                News::Failed(fault) => Err(fault.into()),
            });
        }
    }

    async fn drop(&mut self, call: Resource<Call>) -> Result<()> {
        Ok(self.table.delete(call).map(drop)?)
    }
}

impl calls::Host for Guest {
    async fn wait(&mut self, pending: Vec<Resource<Call>>, timeout_ms: Option<u32>) -> Result<Option<u32>> {
        let first = match self.journal.timing()? {
            Some(before) => before.first().copied().filter(|position| (*position as usize) < pending.len()),
            None => {
                let first = poll_fn(|cx| -> Poll<Result<_>> {
                    for (position, call) in (0..).zip(&pending) {
                        if self.table.get_mut(call)?.poll_news(cx).is_ready() {
                            return Poll::Ready(Ok(Some(position)));
                        }
                    }
                    if pending.is_empty() { Poll::Ready(Ok(None)) } else { Poll::Pending }
                });
                let timeout = timeout_ms.map_or(Duration::MAX, |ms| Duration::from_millis(ms.into()));
                tokio::time::timeout(timeout, first).await.unwrap_or(Ok(None))?
            }
        };
        self.journal.timed(first.as_slice())?;
        Ok(first)
    }
}

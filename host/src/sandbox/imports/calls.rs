//! An outbound call in flight. A background task feeds it, one piece ahead of the guest.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::Answer;
use crate::sandbox::guest::Guest;
use crate::sandbox::wit::{calls, http, model};

pub enum News {
    Head(http::Head),
    Piece(Vec<u8>),
    End,
    Failed(model::Error),
}

pub struct Call {
    news: mpsc::Receiver<News>,
    /// Received, and not yet taken. The end and a failure are never taken.
    next: Option<News>,
    head: Option<http::Head>,
    _work: AbortOnDropHandle<()>,
}

impl Call {
    /// The call ends when `work` does.
    pub fn start<F>(work: impl FnOnce(mpsc::Sender<News>) -> F) -> Self
    where
        F: Future<Output = Result<(), model::Error>> + Send + 'static,
    {
        let (sender, news) = mpsc::channel(1);
        let work = work(sender.clone());
        let work = tokio::spawn(async move {
            // The guest may have dropped the call.
            let _ = sender.send(work.await.map_or_else(News::Failed, |()| News::End)).await;
        });
        Self { news, next: None, head: None, _work: AbortOnDropHandle::new(work) }
    }

    fn poll_news(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.next.is_none() {
            let lost = || News::Failed(super::refusal("failed", "the host lost the call"));
            self.next = Some(std::task::ready!(self.news.poll_recv(cx)).unwrap_or_else(lost));
        }
        Poll::Ready(())
    }

    /// Waits for news, and returns it if it is a piece.
    async fn advance(&mut self) -> Result<Option<Vec<u8>>, model::Error> {
        poll_fn(|cx| self.poll_news(cx)).await;
        match self.next.take_if(|news| matches!(news, News::Head(_) | News::Piece(_))) {
            Some(News::Head(head)) => self.head = Some(head),
            Some(News::Piece(piece)) => return Ok(Some(piece)),
            _ => {}
        }
        if let Some(News::Failed(error)) = &self.next { Err(error.clone()) } else { Ok(None) }
    }

    pub async fn head(&mut self) -> Result<http::Head, model::Error> {
        if self.head.is_none() {
            self.advance().await?;
        }
        self.head.clone().ok_or_else(|| super::refusal("invalid", "this call has no HTTP response"))
    }

    async fn read(&mut self) -> Result<Option<Vec<u8>>, model::Error> {
        loop {
            let piece = self.advance().await?;
            if piece.is_some() || matches!(self.next, Some(News::End)) {
                return Ok(piece);
            }
        }
    }
}

impl calls::HostCall for Guest {
    async fn read(&mut self, call: Resource<Call>) -> Answer<Option<Vec<u8>>> {
        Ok(self.table.get_mut(&call)?.read().await)
    }

    async fn drop(&mut self, call: Resource<Call>) -> Result<()> {
        Ok(self.table.delete(call).map(drop)?)
    }
}

impl calls::Host for Guest {
    async fn wait(&mut self, pending: Vec<Resource<Call>>, timeout_ms: Option<u32>) -> Result<Option<u32>> {
        let first = poll_fn(|cx| {
            for (position, call) in (0..).zip(&pending) {
                if self.table.get_mut(call)?.poll_news(cx).is_ready() {
                    return Poll::Ready(Ok(Some(position)));
                }
            }
            if pending.is_empty() { Poll::Ready(Ok(None)) } else { Poll::Pending }
        });
        let timeout = timeout_ms.map_or(Duration::MAX, |ms| Duration::from_millis(ms.into()));
        tokio::time::timeout(timeout, first).await.unwrap_or(Ok(None))
    }
}

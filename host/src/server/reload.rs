use std::time::Duration;

/// Runs `reload` for ever. A failure leaves the last good value in use, and is logged once.
pub async fn every<F: Future<Output = anyhow::Result<()>>>(
    period: Duration,
    what: &str,
    mut reload: impl FnMut() -> F,
) {
    let mut is_failing = false;
    loop {
        tokio::time::sleep(period).await;
        let problem = reload().await.err().map(|error| format!("{error:#}"));
        if problem.is_some() && !is_failing {
            tracing::error!(problem, "cannot reload {what}; what was loaded before stays in use");
        }
        is_failing = problem.is_some();
    }
}

//! Prometheus metrics. Every label is a constant, or one of a bounded number of agents.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::ids::AgentId;

/// Agents that run after this many others share the label `(other)`.
const MAX_AGENT_LABELS: usize = 200;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

type Label = &'static str;
type By<const N: usize, M> = Family<[(Label, Label); N], M>;

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.000_25, 4.0, 12))
}

/// What is read at each scrape: a name, its help and its value.
pub type Gauges = Vec<(Label, Label, usize)>;

pub struct Metrics {
    requests: By<2, Counter>,
    operations: By<2, Counter>,
    turns: By<2, Counter>,
    turn_time: By<1, Histogram>,
    fuel: By<1, Counter>,
    tokens: By<1, Counter>,
    calls: By<2, Counter>,
    call_time: By<1, Histogram>,
    refusals: By<1, Counter>,
    webhooks: By<1, Counter>,
    resumes: Counter,
    commits: By<1, Counter>,
    writes: Counter,
    commit_time: Histogram,
    agents: Mutex<HashSet<Label>>,
}

fn outcome(ok: bool) -> [(Label, Label); 1] {
    [("outcome", if ok { "ok" } else { "failed" })]
}

impl Metrics {
    fn new() -> Self {
        Self {
            requests: Family::default(),
            operations: Family::default(),
            turns: Family::default(),
            turn_time: Family::new_with_constructor(seconds),
            fuel: Family::default(),
            tokens: Family::default(),
            calls: Family::default(),
            call_time: Family::new_with_constructor(seconds),
            refusals: Family::default(),
            webhooks: Family::default(),
            resumes: Counter::default(),
            commits: Family::default(),
            writes: Counter::default(),
            commit_time: seconds(),
            agents: Mutex::default(),
        }
    }

    pub fn agent_label(&self, agent: &AgentId) -> Label {
        let (name, mut known) = (agent.to_string(), self.agents.lock());
        if known.len() < MAX_AGENT_LABELS && !known.contains(&*name) {
            known.insert(name.clone().leak());
        }
        known.get(&*name).copied().unwrap_or("(other)")
    }

    pub fn request(&self, route: Label, status: http::StatusCode) {
        let class = ["1xx", "2xx", "3xx", "4xx"].get(usize::from(status.as_u16() / 100) - 1).unwrap_or(&"5xx");
        self.requests.get_or_create(&[("route", route), ("status", class)]).inc();
    }

    pub fn operation(&self, method: Label, outcome: Label) {
        self.operations.get_or_create(&[("method", method), ("outcome", outcome)]).inc();
    }

    pub fn turn(&self, agent: Label, state: Label, time: Duration, fuel: u64, tokens: u64) {
        let agent = ("agent", agent);
        self.turns.get_or_create(&[agent, ("state", state)]).inc();
        self.turn_time.get_or_create(&[agent]).observe(time.as_secs_f64());
        self.fuel.get_or_create(&[agent]).inc_by(fuel);
        if tokens > 0 {
            self.tokens.get_or_create(&[agent]).inc_by(tokens);
        }
    }

    pub fn call(&self, kind: Label, ok: bool, time: Duration) {
        self.calls.get_or_create(&[("kind", kind), outcome(ok)[0]]).inc();
        self.call_time.get_or_create(&[("kind", kind)]).observe(time.as_secs_f64());
    }

    pub fn refusal(&self, reason: Label) {
        self.refusals.get_or_create(&[("reason", reason)]).inc();
    }

    pub fn webhook(&self, ok: bool) {
        self.webhooks.get_or_create(&outcome(ok)).inc();
    }

    pub fn resume(&self) {
        self.resumes.inc();
    }

    pub fn commit(&self, ok: bool, writes: u32, time: Duration) {
        self.commits.get_or_create(&outcome(ok)).inc();
        self.writes.inc_by(writes.into());
        self.commit_time.observe(time.as_secs_f64());
    }

    /// In the OpenMetrics text format.
    pub fn render(&self, gauges: Gauges) -> String {
        let mut registry = Registry::with_prefix("agentyard");
        macro_rules! register {
            ($($field:ident: $name:literal, $help:literal;)*) => {
                $(registry.register($name, $help, self.$field.clone());)*
            };
        }
        register! {
            requests: "http_requests", "HTTP requests answered";
            operations: "operations", "A2A operations, from any binding or peer";
            turns: "turns", "Turns ended";
            turn_time: "turn_seconds", "From a turn's admission to its end";
            fuel: "fuel", "Fuel used";
            tokens: "tokens", "Model tokens used";
            calls: "calls", "Calls by agents: http, peer, tool or llm";
            call_time: "call_seconds", "Duration of calls by agents";
            refusals: "refusals", "Requests refused, in or out";
            webhooks: "webhooks", "Tries to deliver a webhook";
            resumes: "resumes", "Turns run again after they were cut off";
            commits: "commits", "Transactions";
            writes: "writes", "Writes in those transactions";
            commit_time: "commit_seconds", "Duration of transactions";
        }
        for (name, help, value) in gauges {
            let gauge = Gauge::<i64>::default();
            gauge.set(value as i64);
            registry.register(name, help, gauge);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string grows");
        text
    }
}

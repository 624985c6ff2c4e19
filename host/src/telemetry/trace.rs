//! W3C trace context, which is always passed on, and spans, which are exported if there is a collector.

use std::sync::OnceLock;
use std::time::SystemTime;

use http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
pub use opentelemetry::trace::SpanKind;
use opentelemetry::trace::{SpanContext, Status, TraceContextExt, TraceState};
use opentelemetry::{Context, InstrumentationScope, KeyValue, SpanId, TraceFlags, TraceId};
use opentelemetry_http::{HeaderInjector, HttpClient};
use opentelemetry_otlp::WithHttpConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{BatchSpanProcessor, Config, SamplingDecision, ShouldSample, SpanData, SpanProcessor};

/// The trace's id, the span's id and the flags.
pub type StoredTrace = [u8; 25];

/// The specification lets a vendor drop a longer one.
const MAX_STATE: usize = 512;

struct Exporter {
    processor: BatchSpanProcessor,
    sampler: Box<dyn ShouldSample>,
}

static EXPORTER: OnceLock<Exporter> = OnceLock::new();

/// Starts exporting by OTLP over HTTP, if the standard `OTEL_*` variables name a collector.
pub fn export_spans(client: impl HttpClient + 'static) -> anyhow::Result<()> {
    let variable = |name: &str| std::env::var(name).unwrap_or_default().to_lowercase();
    let own = |name: &str| {
        let for_traces = variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"));
        if for_traces.is_empty() { variable(&format!("OTEL_EXPORTER_OTLP_{name}")) } else { for_traces }
    };
    let wanted = variable("OTEL_TRACES_EXPORTER") == "otlp" || !own("ENDPOINT").is_empty();
    if !wanted || variable("OTEL_SDK_DISABLED") == "true" || variable("OTEL_TRACES_EXPORTER") == "none" {
        return Ok(());
    }
    anyhow::ensure!(
        own("PROTOCOL") != "grpc",
        "OTLP goes by http/protobuf or http/json, usually to port 4318, not by grpc"
    );
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().with_http_client(client).build()?;
    let is_named =
        !variable("OTEL_SERVICE_NAME").is_empty() || variable("OTEL_RESOURCE_ATTRIBUTES").contains("service.name=");
    let resource = if is_named { Resource::builder() } else { Resource::builder().with_service_name("agentyard") };
    let mut processor = BatchSpanProcessor::builder(exporter).build();
    processor.set_resource(&resource.build());
    EXPORTER.get_or_init(|| Exporter { processor, sampler: Config::default().sampler });
    Ok(())
}

/// Sends the spans that are still waiting. Blocks.
pub fn flush_spans() {
    if let Some(Err(error)) = EXPORTER.get().map(|exporter| exporter.processor.shutdown()) {
        tracing::warn!(%error, "cannot export the last spans");
    }
}

/// A place in a trace.
#[derive(Clone)]
pub struct Trace(SpanContext);

impl Trace {
    pub fn from_headers(headers: &HeaderMap) -> Option<Self> {
        let parent = headers.get("traceparent")?.to_str().ok()?.to_owned();
        let states: Vec<_> = headers.get_all("tracestate").iter().filter_map(|state| state.to_str().ok()).collect();
        let state = Some(states.join(",")).filter(|state| state.len() <= MAX_STATE).unwrap_or_default();
        let fields = std::collections::HashMap::from([("traceparent".into(), parent), ("tracestate".into(), state)]);
        let found = TraceContextPropagator::new().extract(&fields).span().span_context().clone();
        found.is_valid().then_some(Self(found))
    }

    /// Leaves a context that is already there alone.
    pub fn pass_on(&self, headers: &mut HeaderMap) {
        if !headers.contains_key("traceparent") {
            TraceContextPropagator::new().inject_context(&self.context(), &mut HeaderInjector(headers));
            if self.0.trace_state() == &TraceState::NONE {
                headers.remove("tracestate");
            }
        }
    }

    pub fn id(&self) -> [u8; 16] {
        self.0.trace_id().to_bytes()
    }

    pub fn to_stored(&self) -> StoredTrace {
        let mut stored = [self.0.trace_flags().to_u8(); 25];
        stored[..16].copy_from_slice(&self.id());
        stored[16..24].copy_from_slice(&self.0.span_id().to_bytes());
        stored
    }

    pub fn from_stored(stored: StoredTrace) -> Self {
        let trace = TraceId::from_bytes(std::array::from_fn(|byte| stored[byte]));
        let span = SpanId::from_bytes(std::array::from_fn(|byte| stored[16 + byte]));
        Self(SpanContext::new(trace, span, TraceFlags::new(stored[24]), true, TraceState::NONE))
    }

    fn context(&self) -> Context {
        Context::new().with_remote_span_context(self.0.clone())
    }
}

pub struct Span {
    pub trace: Trace,
    parent: SpanId,
    kind: SpanKind,
    /// None if it will not be exported.
    started: Option<SystemTime>,
}

impl Span {
    pub fn start(parent: Option<&Trace>, kind: SpanKind) -> Self {
        let id = parent.map_or_else(|| TraceId::from(rand::random::<u128>()), |parent| parent.0.trace_id());
        let sampled = EXPORTER.get().map(|exporter| {
            let verdict = exporter.sampler.should_sample(parent.map(Trace::context).as_ref(), id, "", &kind, &[], &[]);
            verdict.decision == SamplingDecision::RecordAndSample
        });
        let flags =
            TraceFlags::default().with_sampled(sampled.unwrap_or(parent.is_some_and(|parent| parent.0.is_sampled())));
        let state = parent.map_or(TraceState::NONE, |parent| parent.0.trace_state().clone());
        Self {
            trace: Trace(SpanContext::new(id, SpanId::from(rand::random::<u64>()), flags, false, state)),
            parent: parent.map_or(SpanId::INVALID, |parent| parent.0.span_id()),
            kind,
            started: (sampled == Some(true)).then(SystemTime::now),
        }
    }

    /// `describe` gives its name and attributes, which must hold nothing that a caller or a guest said.
    pub fn end(&self, failed: bool, describe: impl FnOnce() -> (String, Vec<(&'static str, String)>)) {
        let (Some(start_time), Some(exporter)) = (self.started, EXPORTER.get()) else { return };
        let (name, attributes) = describe();
        exporter.processor.on_end(SpanData {
            span_context: self.trace.0.clone(),
            parent_span_id: self.parent,
            parent_span_is_remote: self.kind == SpanKind::Server && self.parent != SpanId::INVALID,
            span_kind: self.kind.clone(),
            name: name.into(),
            start_time,
            end_time: SystemTime::now(),
            attributes: attributes.into_iter().map(|(key, value)| KeyValue::new(key, value)).collect(),
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: if failed { Status::error("") } else { Status::Unset },
            instrumentation_scope: InstrumentationScope::builder("agentyard").build(),
        });
    }
}

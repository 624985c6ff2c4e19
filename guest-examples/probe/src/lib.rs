//! Lets an operator try limits and grants: it runs the steps that it is sent.

mod fetch;

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use agentyard_sdk::{Card, Message, Outcome, Part, Result, Skill, Value, json, peers, task};
use serde::Deserialize;

agentyard_sdk::agent!(describe, handle);

/// Shows that no instance serves two turns.
static COUNT: AtomicU64 = AtomicU64::new(0);

#[derive(Default, Deserialize)]
struct Script {
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "lowercase")]
enum Step {
    // Numbers are floats because clients built on protobuf write 50 as 50.0.
    Sleep {
        ms: f64,
    },
    Spin,
    Grow,
    Panic,
    Chunks {
        count: f64,
        #[serde(default)]
        delay_ms: f64,
    },
    Ask,
    Fetch(fetch::Request),
    Count,
    Call {
        agent: String,
        #[serde(default)]
        steps: Vec<Value>,
    },
}

fn describe() -> Card {
    let skill = Skill::new("probe", "Probe", "Runs the steps in the first data part, in order.")
        .tags(&["probe", "test"])
        .examples(&[r#"{"steps": [{"do": "sleep", "ms": 50}, {"do": "count"}]}"#]);
    Card::new("Probe", "Tries the host's limits and this agent's grant.").skill(skill)
}

fn handle(message: Message) -> Result<Outcome> {
    let script: Script = message.data()?.unwrap_or_default();
    for step in script.steps {
        match step {
            Step::Sleep { ms } => sleep(ms),
            Step::Spin => loop {
                black_box(());
            },
            Step::Grow => loop {
                black_box(vec![1u8; 1 << 20].leak());
            },
            Step::Panic => panic!("probe panicked"),
            Step::Chunks { count, delay_ms } => stream(count as u64, delay_ms),
            Step::Ask => return Ok(Outcome::input_required("Send the next steps.")),
            Step::Fetch(request) => {
                task::publish(Part::data(request.send().unwrap_or_else(|error| json!({ "error": error.to_string() }))));
            }
            Step::Call { agent, steps } => {
                let result = match peers::named(&agent).send([Part::data(json!({ "steps": steps }))]) {
                    Ok(update) => {
                        json!({ "state": format!("TASK_STATE_{}", update.state.to_uppercase().replace('-', "_")) })
                    }
                    Err(error) => json!({ "error": error.to_string() }),
                };
                task::publish(Part::data(result));
            }
            Step::Count => {
                task::publish(Part::data(json!({ "count": COUNT.fetch_add(1, Ordering::Relaxed) + 1 })));
            }
        }
    }
    Ok(Outcome::completed("Ran every step."))
}

fn sleep(ms: f64) {
    if ms > 0.0 {
        std::thread::sleep(Duration::from_millis(ms as u64));
    }
}

fn stream(count: u64, delay_ms: f64) {
    let Some(last) = count.checked_sub(1) else { return };
    let mut chunks = task::Stream::default();
    for number in 0..last {
        chunks.send(Part::text(number.to_string()));
        sleep(delay_ms);
    }
    chunks.finish(Part::text(last.to_string()));
}

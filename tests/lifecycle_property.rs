//! Throws sends, cancels, subscribes and disconnects at one task at once, and checks the lifecycle's rules.

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const SEEDS: u64 = 25;

#[derive(Debug)]
enum Saw {
    Accepted(Value),
    Canceled,
    Stream(Vec<Value>),
    Nothing,
}

async fn act(probe: Agent, task: &Value, mut random: StdRng) -> Saw {
    pause(random.random_range(0..80)).await;
    let work = json!({ "do": "chunks", "count": 3, "delay_ms": random.random_range(0..4) });
    let script = if random.random_bool(0.9) { json!([work, { "do": "ask" }]) } else { json!([work]) };
    let message = answering(task, steps(script));
    let refused = |fault: Fault, reason: &str| {
        assert_eq!(fault.reason, reason, "{fault:?}");
        Saw::Nothing
    };
    match random.random_range(0..20) {
        0 => probe.on("CancelTask", task).await.map_or_else(
            |fault| refused(fault, "TASK_NOT_CANCELABLE"),
            |task| {
                assert_eq!(state(&task), "CANCELED");
                Saw::Canceled
            },
        ),
        1..6 => {
            let mut stream = probe.subscribe(task).await;
            match stream.next().await.unwrap() {
                Ok(first) => Saw::Stream([vec![first], stream.rest().await].concat()),
                Err(fault) => refused(fault, "UNSUPPORTED_OPERATION"),
            }
        }
        6..9 => {
            let hang_up = std::time::Duration::from_micros(random.random_range(0..6000));
            drop(tokio::time::timeout(hang_up, probe.stream(message)).await);
            Saw::Nothing
        }
        _ => match probe.try_send(message.clone()).await {
            Ok(task) => {
                assert!(items(&task["history"]).iter().any(|said| said["messageId"] == message["messageId"]));
                assert_ne!(state(&task), "WORKING");
                Saw::Accepted(message["messageId"].clone())
            }
            Err(fault) => refused(fault, "UNSUPPORTED_OPERATION"),
        },
    }
}

/// What a client makes of a stream: its artifacts' texts. Panics if the events break a rule.
fn replay(events: &[Value]) -> Vec<Vec<String>> {
    let mut now = state(&events[0]["task"]);
    let mut artifacts: Vec<_> =
        items(&events[0]["task"]["artifacts"]).iter().map(|one| (&one["artifactId"], texts(one))).collect();
    for event in &events[1..] {
        if let Some(update) = event.get("statusUpdate") {
            let allowed: &[_] =
                if now == "WORKING" { &["INPUT_REQUIRED", "COMPLETED", "CANCELED"] } else { &["WORKING", "CANCELED"] };
            assert!(
                ["WORKING", "INPUT_REQUIRED"].contains(&now) && allowed.contains(&state(update)),
                "{now} to {update}"
            );
            now = state(update);
            continue;
        }
        let chunk = &event["artifactUpdate"]["artifact"];
        assert_eq!(now, "WORKING");
        if event["artifactUpdate"]["append"] != true {
            artifacts.push((&chunk["artifactId"], Vec::new()));
        }
        let (id, parts) = artifacts.last_mut().unwrap();
        assert_eq!(*id, &chunk["artifactId"], "two turns ran at once");
        parts.extend(texts(chunk));
    }
    assert!(["COMPLETED", "CANCELED"].contains(&now));
    artifacts.into_iter().map(|(_, parts)| parts).collect()
}

#[tokio::test]
async fn the_lifecycle_holds_under_any_interleaving() {
    let host = Site::with(&["probe"]).start();
    let probe = host.agent("probe");
    let (mut turns, mut streams) = (0, 0);
    for seed in 0..SEEDS {
        let mut random = StdRng::seed_from_u64(seed);
        let task = probe.send(steps(json!([{ "do": "ask" }]))).await;
        let actors = (0..24).map(|actor| act(probe.via(Binding::ALL[actor % 3]), &task, StdRng::from_rng(&mut random)));
        let finish = async {
            pause(150).await;
            probe.on("CancelTask", &task).await.is_ok()
        };
        let (seen, canceled_last) = tokio::join!(join_all(actors), finish);

        let end = probe.get(&task).await;
        let cancels = seen.iter().filter(|saw| matches!(saw, Saw::Canceled)).count() + usize::from(canceled_last);
        assert_eq!(cancels, usize::from(state(&end) == "CANCELED"), "seed {seed}");
        let artifacts: Vec<_> = items(&end["artifacts"]).iter().map(texts).collect();
        assert!(artifacts.iter().rev().skip(1).all(|whole| *whole == numbers(3)), "seed {seed}: {artifacts:?}");
        for saw in seen {
            match saw {
                Saw::Accepted(id) => {
                    turns += items(&end["history"]).iter().filter(|said| said["messageId"] == id).count()
                }
                Saw::Stream(events) => {
                    assert_eq!(replay(&events), artifacts, "seed {seed}");
                    streams += 1;
                }
                Saw::Canceled | Saw::Nothing => {}
            }
        }
        assert_eq!(probe.get(&task).await, end, "seed {seed}: a terminal task changed");
    }
    assert!(turns > 5 && streams > 5, "only {turns} turns and {streams} streams were exercised");
}

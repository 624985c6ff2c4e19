//! Hosts are killed at random under mixed load. `CHAOS_KILLS` sets how often, and `CHAOS_SEED` when.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;

use crate::support::*;

const CALLERS: u64 = 6;
const CHUNKS: usize = 20;

/// What a caller was told exists.
struct Acknowledged {
    kind: u64,
    task: Value,
}

struct Storm {
    upstream: Upstream,
    urls: Mutex<Vec<String>>,
    acknowledged: Mutex<Vec<Acknowledged>>,
    is_over: AtomicBool,
}

impl Storm {
    async fn new() -> Arc<Self> {
        let slow = |_: &Seen| {
            Reply::chunks(futures_util::stream::once(async {
                pause(15).await;
                "ok".into()
            }))
        };
        Arc::new(Self {
            upstream: Upstream::start(slow).await,
            urls: Mutex::default(),
            acknowledged: Mutex::default(),
            is_over: false.into(),
        })
    }

    fn prepare(&self, site: Site) -> Site {
        let grant = self.upstream.rule("/", "methods = [\"POST\"]");
        let site = site.config(&format!("[push]\nallow = [\"{}\"]", self.upstream.url)).agent("child", "probe", &grant);
        site.agent("probe", "probe", &format!("{grant}[[peers]]\nagent = \"child\""))
    }

    fn script(&self, kind: u64) -> Value {
        let post = || json!({ "do": "fetch", "method": "POST", "url": format!("{}/order/{:x}", self.upstream.url, rand::random::<u64>()), "body": "one mug" });
        match kind {
            0 => json!([]),
            1 => json!([{ "do": "chunks", "count": CHUNKS, "delay_ms": 3 }]),
            2 => json!([post(), { "do": "sleep", "ms": 20 }, post()]),
            3 => json!([{ "do": "call", "agent": "child", "steps": [post()] }]),
            _ => json!([post(), { "do": "ask" }]),
        }
    }

    /// Sends each message, to any host, until one acknowledges it.
    async fn call(self: Arc<Self>, seed: u64) {
        let mut random = StdRng::seed_from_u64(seed);
        while !self.is_over.load(SeqCst) {
            let kind = random.random_range(0..5);
            let configuration = json!({ "returnImmediately": random.random_bool(0.3), "taskPushNotificationConfig": { "url": format!("{}/hook", self.upstream.url) } });
            let params = json!({ "message": steps(self.script(kind)), "configuration": configuration });
            loop {
                let url = self.urls.lock().choose(&mut random).map(|url| format!("{url}/agents/probe/message:send"));
                if let Some(url) = url
                    && let Some(mut answer) = http::attempt(&url, &params).await
                {
                    break self.acknowledged.lock().push(Acknowledged { kind, task: answer["task"].take() });
                }
                pause(20).await;
            }
            pause(30).await;
        }
    }

    /// Runs `havoc` under load, and then holds the hosts that it leaves to every promise.
    async fn run(self: &Arc<Self>, hosts: Vec<Host>, havoc: impl AsyncFnOnce(Vec<Host>, StdRng) -> Vec<Host>) {
        let seed = setting("CHAOS_SEED", 1);
        self.note(&hosts);
        let callers: Vec<_> = (0..CALLERS).map(|caller| tokio::spawn(self.clone().call(seed * 100 + caller))).collect();
        eventually("the load has begun", async || self.acknowledged.lock().len() > 20).await;
        let hosts = havoc(hosts, StdRng::seed_from_u64(seed)).await;
        self.is_over.store(true, SeqCst);
        futures_util::future::try_join_all(callers).await.unwrap();
        let host = &hosts[0];
        eventually("no task is stuck", async || host.number("SELECT count(*) FROM tasks WHERE state IN (1, 2)") == 0)
            .await;
        eventually("every webhook is delivered", async || {
            host.number("SELECT count(*) FROM pushes WHERE pending = 1") == 0
        })
        .await;

        let (mut orders, mut heard) = (HashMap::<_, u32>::new(), HashMap::<_, Vec<Value>>::new());
        let mut late_repeats = 0;
        for seen in self.upstream.seen() {
            if &*seen.target != "/hook" {
                *orders.entry(seen.target.to_string()).or_default() += 1;
            } else if let Some(update) = seen.json().get("statusUpdate") {
                // Delivery is at least once, and a host that was paused may repeat an event after later ones.
                let statuses = heard.entry(update["taskId"].to_string()).or_default();
                match statuses.iter().position(|status| *status == update["status"]) {
                    Some(earlier) => late_repeats += usize::from(earlier + 1 < statuses.len()),
                    None => statuses.push(update["status"].clone()),
                }
            }
        }
        assert!(orders.values().all(|times| *times == 1), "a POST was sent twice");
        let (acknowledged, mut given_up, mut unknown) = (std::mem::take(&mut *self.acknowledged.lock()), 0, 0);
        for Acknowledged { kind, task } in &acknowledged {
            let now = host.agent("probe").get(task).await;
            assert_eq!(heard[&task["id"].to_string()].last(), Some(&now["status"]));
            assert!(["SUBMITTED", "WORKING"].contains(&state(task)) || now == *task);
            unknown += now.to_string().matches("ConnectionTerminated").count();
            if said(&now).contains("cut off 3 times") {
                given_up += 1;
                continue;
            }
            assert_eq!(
                (state(&now), items(&now["artifacts"]).len()),
                (if *kind == 4 { "INPUT_REQUIRED" } else { "COMPLETED" }, [0, 1, 2, 1, 1][*kind as usize]),
                "{now}"
            );
            assert!(*kind != 1 || texts(&now["artifacts"][0]) == numbers(CHUNKS));
        }
        assert_eq!(host.number("SELECT count(*) FROM tasks WHERE parent IS NULL"), acknowledged.len() as i64);
        assert_eq!(host.number("SELECT count(parent) - count(DISTINCT parent) FROM tasks"), 0);
        assert_eq!(
            ["turns", "fuel"].map(|sum| host.number(&format!("SELECT sum({sum}) FROM usage"))),
            ["count(*)", "sum(fuel)"].map(|sum| host.number(&format!("SELECT {sum} FROM tasks")))
        );
        let resumed = host.number("SELECT count(*) FROM tasks WHERE attempt > 1");
        assert!(resumed > 0);
        println!(
            "{} tasks, {resumed} resumed, {given_up} cut off three times; {} POSTs, {unknown} reported unknown; \
             {late_repeats} webhooks repeated late",
            acknowledged.len(),
            orders.len()
        );
    }

    fn note(&self, hosts: &[Host]) {
        *self.urls.lock() = hosts.iter().map(|host| host.url.clone()).collect();
    }

    /// Waits for some more work to be done, and then a random while.
    async fn kill_one(&self, hosts: &mut Vec<Host>, random: &mut StdRng) {
        let before = self.acknowledged.lock().len();
        eventually("work goes on", async || self.acknowledged.lock().len() > before + 3).await;
        pause(random.random_range(0..500)).await;
        let victim = hosts.swap_remove(random.random_range(0..hosts.len()));
        // A caller must never reach a port that another test may have been given since.
        self.urls.lock().retain(|url| *url != victim.url);
        hosts.push(tokio::task::block_in_place(|| victim.kill().start()));
        self.note(hosts);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_host_on_sqlite_loses_and_repeats_nothing() {
    let storm = Storm::new().await;
    let havoc = async |mut hosts, mut random| {
        for _ in 0..setting("CHAOS_KILLS", 8) {
            storm.kill_one(&mut hosts, &mut random).await;
        }
        hosts
    };
    storm.run(vec![storm.prepare(Site::on_sqlite()).start()], havoc).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn three_hosts_on_postgresql_lose_and_repeat_nothing() {
    let (storm, postgres) = (Storm::new().await, Postgres::start(None));
    let (database, kills) = (postgres.new_database(), setting("CHAOS_KILLS", 4));
    let havoc = async |mut hosts: Vec<Host>, mut random| {
        for kill in 0..kills {
            storm.kill_one(&mut hosts, &mut random).await;
            if kill == kills / 3 {
                tokio::task::block_in_place(|| postgres.control(&["restart", "--mode=immediate"]));
            } else if kill == kills * 2 / 3 {
                hosts[0].signal(Signal::STOP);
                let paused = Instant::now();
                eventually("the leases lapse", async || hosts[1].number("SELECT count(*) FROM hosts") == 2).await;
                eventually("their turns are claimed", async || {
                    hosts[1].number(
                        "SELECT count(*) FROM tasks WHERE state IN (1, 2) AND host NOT IN (SELECT id FROM hosts)",
                    ) == 0
                })
                .await;
                println!("a paused host's turns were taken over after {:.1?}", paused.elapsed());
                hosts[0].signal(Signal::CONT);
            }
        }
        hosts
    };
    storm.run((0..3).map(|_| storm.prepare(Site::on(&database)).start()).collect(), havoc).await;
}

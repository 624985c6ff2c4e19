//! Guests that each attack one limit. A twin just inside the limit passes, and a neighbour keeps answering.

use futures_util::future::join_all;
use futures_util::stream;

use crate::support::components::Wat;
use crate::support::*;

/// In MiB. The most that any of these guests may hold is 256, and each would take gigabytes if it could.
const HOST_MEMORY: usize = 700;
const FOR_EVER: u64 = 4_000_000_000;

/// Runs `attack` while calling a neighbour without a break.
async fn beside_a_neighbour<T>(host: &Host, attack: impl Future<Output = T>) -> T {
    let neighbour = async || assert_completed(&host.agent("echo").send(text("still here")).await);
    let outcome = tokio::select! {
        outcome = attack => outcome,
        () = async { loop { neighbour().await } } => unreachable!(),
    };
    neighbour().await;
    assert!(host.peak_memory() < HOST_MEMORY, "the host held {} MiB", host.peak_memory());
    outcome
}

/// Each case is an attack, how hard its twin tries, how hard it tries, and the limit that must be named.
async fn contained(grant: &str, url: &str, cases: &[(&str, u64, u64, &str)]) {
    let host = Site::with(&["echo"]).agent("hostile", "hostile", grant).start();
    for (attack, inside, outside, limit) in cases {
        println!("{attack}");
        let send =
            async |n: &u64| host.agent("hostile").send(data(json!({ "attack": attack, "n": n, "url": url }))).await;
        assert_completed(&send(inside).await);
        assert_failed(&beside_a_neighbour(&host, send(outside)).await, &format!("(limit: {limit}"));
    }
}

#[tokio::test]
async fn computing_is_bounded() {
    let cases = [
        ("loop", 1_000_000, FOR_EVER, "fuel"),
        ("host-calls", 10_000, FOR_EVER, "fuel"),
        ("recurse", 3000, 100_000, "stack"),
    ];
    contained("[limits]\nfuel = 30_000_000", "", &cases).await;
}

#[tokio::test]
async fn time_is_bounded_whatever_the_guest_is_doing() {
    let cases =
        [("sleep", 50, FOR_EVER, "timeout"), ("fill", 1, FOR_EVER, "timeout"), ("host-calls", 10, FOR_EVER, "timeout")];
    contained("[limits]\ntimeout = \"4s\"\nfuel = 9_000_000_000_000_000", "", &cases).await;
}

#[tokio::test]
async fn memory_and_what_crosses_to_the_host_are_bounded() {
    contained("[limits]\nmemory = \"32MiB\"", "", &[("memory", 30 << 20, 32 << 20, "memory = 32 MiB")]).await;
    let cases = [
        ("memory", 0, 1 << 30, "memory = 256 MiB"),
        ("handles", 2000, FOR_EVER, "handles"),
        ("argument", 47 << 20, 49 << 20, "transfer"),
        ("result", 1 << 20, 49 << 20, "transfer"),
        ("random", 65_536, 65_537, "random"),
        ("headers", 50, 1000, "headers"),
        ("long-method", 512, 513, "refused"),
        ("long-host", 512, 513, "refused"),
    ];
    contained("", "", &cases).await;
}

#[tokio::test]
async fn floods_are_bounded() {
    let cases = [
        ("log", 70, FOR_EVER, "logs"),
        ("stderr", 70, FOR_EVER, "logs"),
        ("chunks", 700, FOR_EVER, "output"),
        ("result", 990_000, 1_000_000, "output"),
        ("controls", 160_000, 170_000, "output"),
        ("read-task", 9, 10, "output"),
        ("progress", 2000, FOR_EVER, "output"),
        ("state-writes", 40, FOR_EVER, "output"),
        ("state-keys", 90, FOR_EVER, "state size"),
    ];
    contained("[limits]\nlogs = \"10kB\"\noutput = \"1MB\"\n[state]\nsize = \"100kB\"", "", &cases).await;
}

#[tokio::test]
async fn files_are_bounded() {
    let by_size = ["scratch", "scratch-append", "scratch-size", "scratch-hole"]
        .map(|attack| (attack, 1_000_000, 1 << 20, "scratch"));
    let by_count = [
        ("scratch-files", 250, FOR_EVER, "scratch"),
        ("scratch-folders", 250, FOR_EVER, "scratch"),
        ("open-files", 64, 65, "open files"),
        ("listings", 16, 17, "listings"),
    ];
    contained("[[files]]\npath = \"/tmp\"\nscratch = \"1MiB\"", "", &[&by_size[..], &by_count].concat()).await;
}

#[tokio::test]
async fn requests_are_bounded() {
    let upstream = Upstream::ok().await;
    let limits = "[limits]\nrequests = 10\nconcurrent_requests = 4\ntraffic = \"1MB\"\n";
    let cases = [
        ("requests", 10, 11, "requests"),
        ("concurrent", 4, 5, "concurrent_requests"),
        ("upload", 999_000, 1_000_000, "traffic"),
        ("small-headers", 30_000, 40_000, "headers"),
    ];
    contained(&(limits.to_owned() + &upstream.rule("/", "methods = [\"GET\", \"POST\"]")), &upstream.url, &cases).await;
    // Refused requests count too, or they could flood the audit log.
    contained(limits, &upstream.url, &[("requests", 10, FOR_EVER, "requests")]).await;
}

#[tokio::test]
async fn an_upstream_that_never_ends_is_cut_off() {
    let endless = Upstream::start(|_| Reply::chunks(stream::repeat(vec![0; 1 << 16].into()))).await;
    let silent = Upstream::start(|_| Reply::chunks(stream::pending())).await;
    let site = Site::with(&["echo"]).agent("flooded", "hostile", &endless.rule("/", ""));
    let host =
        site.agent("starved", "hostile", &format!("[limits]\ntimeout = \"1s\"\n{}", silent.rule("/", ""))).start();
    for (agent, upstream, limit) in [("flooded", endless, "traffic = 64 MiB"), ("starved", silent, "timeout")] {
        let download = data(json!({ "attack": "download", "url": upstream.url }));
        assert_failed(&beside_a_neighbour(&host, host.agent(agent).send(download)).await, limit);
    }
}

#[tokio::test]
async fn a_malformed_result_fails_the_task() {
    let host = Site::with(&["hostile"]).start();
    let send = async |attack: &str, n: u32| host.agent("hostile").send(data(json!({ "attack": attack, "n": n }))).await;
    assert_completed(&send("deep-json", 64).await);
    for (attack, reason) in [
        ("bad-json", "a data part is not valid JSON"),
        ("deep-json", "nested more than 64"),
        ("bad-metadata", "must be an object"),
        ("empty-artifact", "must have 1 to"),
        ("empty-reply", "at least one part"),
        ("append-to-nothing", "an artifact that does not exist"),
        ("exit", "exited"),
    ] {
        let task = send(attack, 65).await;
        assert_failed(&task, reason);
        assert!(task.get("artifacts").is_none());
    }
}

#[tokio::test]
async fn one_turn_never_sees_anothers_memory() {
    // With one slot, every turn gets the same memory.
    let host = Site::with(&["hostile"]).config("[limits]\nrunning = 1").start();
    for size in [1 << 17, 8 << 20] {
        assert_completed(&host.agent("hostile").send(data(json!({ "attack": "leave-mark", "n": size / 4 }))).await);
        assert_eq!(said(&host.agent("hostile").send(data(json!({ "attack": "find-mark", "n": size }))).await), "0");
    }
}

#[tokio::test]
async fn memories_and_tables_count_together() {
    let grow = |pages: u32| {
        ["$main", "$b", "$c"].map(|memory| format!("(drop (memory.grow {memory} (i32.const {pages})))")).concat()
    };
    let table = |elements: u32| format!("(drop (table.grow $t (ref.null func) (i32.const {elements})))");
    let cases =
        [(grow(50), ""), (grow(60), "memory = 10 MiB"), (table(100_000), ""), (table(100_001), "table elements")];
    let site = Site::with(&["echo"]);
    for (index, (in_handle, _)) in cases.iter().enumerate() {
        let fields = "(memory $b 1) (memory $c 1) (table $t 0 funcref)";
        site.write(&format!("agents/{index}.wasm"), Wat { fields, in_handle, ..Wat::default() }.component());
        site.write(&format!("agents/{index}.toml"), "[limits]\nmemory = \"10MiB\"");
    }
    let host = site.start();
    for (index, (_, limit)) in cases.iter().enumerate() {
        let task = beside_a_neighbour(&host, host.agent(&index.to_string()).send(text("go"))).await;
        if limit.is_empty() { assert_completed(&task) } else { assert_failed(&task, limit) }
    }
}

#[tokio::test]
async fn an_agent_that_attacks_its_own_loading_is_not_served() {
    let spin = "(loop (br 0))";
    let (start, memories) = (format!("(func $start {spin}) (start $start)"), "(memory 1)".repeat(8));
    let cases = [
        ("start", Wat { fields: &start, ..Wat::default() }, "(limit: "),
        ("describe", Wat { in_describe: spin, ..Wat::default() }, "(limit: "),
        ("memories", Wat { fields: &memories, ..Wat::default() }, "more than an instance may have"),
        ("table", Wat { fields: "(table 100001 funcref)", ..Wat::default() }, "more than an instance may have"),
        ("huge", Wat { fields: "(memory 60000)", ..Wat::default() }, "(limit: memory"),
    ];
    let site = Site::with(&["echo"]);
    cases.iter().for_each(|(name, wat, _)| site.write(&format!("agents/{name}.wasm"), wat.component()));
    let host = site.start();
    for (name, _, reason) in cases {
        assert_eq!(
            beside_a_neighbour(&host, host.agent(name).try_send(text("go"))).await.unwrap_err().reason,
            "AGENT_NOT_FOUND"
        );
        host.logs(&format!("{name}.wasm: ")).await;
        assert_has(host.log().lines().find(|line| line.contains(&format!("{name}.wasm: "))).unwrap(), reason);
    }
}

#[tokio::test]
async fn a_compile_bomb_is_cut_off() {
    // Every local is live across every loop, so the compiler's work grows with their product.
    let (locals, loops) = (20_000, 4000);
    let uses: String =
        (0..locals).map(|local| format!("(i32.store (local.get {local}) (local.get {local}))")).collect();
    let body = format!("{}{uses}", "(loop (br_if 0 (i32.load (i32.const 0))))".repeat(loops));
    let fields = format!("(func (export \"bomb\") (local {}) {body})", "i32 ".repeat(locals));
    let bomb = Wat { fields: &fields, ..Wat::default() }.component();
    let mut host = Site::with(&["echo"]).start();
    host.agent("echo").card().await;
    for (setting, limit) in
        [("compile_time = \"1s\"", "compile_time = 1s"), ("compile_memory = \"200MiB\"", "compile_memory = 200 MiB")]
    {
        let site = host.kill().config(&format!("[limits]\n{setting}"));
        site.write("agents/bomb.wasm", &bomb);
        host = site.start();
        beside_a_neighbour(&host, host.logs(limit)).await;
    }
}

#[tokio::test]
async fn the_hosts_memory_budget_holds_across_turns() {
    let host = Site::with(&["echo", "probe"]).config("[limits]\nmemory = \"512MiB\"").start();
    let probe = host.agent("probe");
    let growing = join_all((0..16).map(|_| probe.send(steps(json!([{ "do": "grow" }])))));
    for task in beside_a_neighbour(&host, growing).await {
        assert_failed(&task, "the host's memory budget");
    }
    assert!(host.peak_memory() < 512);
}

#[tokio::test]
async fn many_spinning_turns_stall_nobody_and_can_be_canceled() {
    let host = Site::with(&["echo"]).agent("probe", "probe", "[limits]\nfuel = 9_000_000_000_000_000").start();
    let probe = host.agent("probe");
    let spinning = join_all((0..50).map(|_| probe.start(steps(json!([{ "do": "spin" }]))))).await;
    assert_completed(&beside_a_neighbour(&host, probe.send(steps(json!([{ "do": "count" }])))).await);
    for canceled in join_all(spinning.iter().map(|task| probe.on("CancelTask", task))).await {
        assert_eq!(state(&canceled.unwrap()), "CANCELED");
    }
}

#[tokio::test]
async fn callers_who_do_not_read_use_up_only_that_agents_share() {
    let host = Site::with(&["echo"]).agent("target", "echo", "").config("[limits]\nmemory = \"256MiB\"").start();
    let target = host.agent("target").via(Binding::Rest);
    let task = target.send(text(&"x".repeat(6 << 20))).await;
    let url = format!("{}/tasks/{}", target.url(), task["id"].as_str().unwrap());
    let mut unread = Vec::new();
    while unread.push_mut(http::open("GET", &url, http::V1, "", false).await.unwrap()).status() == 200 {
        assert!(unread.len() < 10, "unread responses are not counted");
    }
    assert_eq!(unread.last().unwrap().status(), 503);
    assert_completed(&host.agent("echo").send(text(&"x".repeat(1 << 20))).await);
    drop(unread);
    eventually("the memory is given back", async || target.on("GetTask", &task).await.is_ok()).await;
}

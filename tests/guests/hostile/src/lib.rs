//! Attacks one limit per message: `{"attack": NAME, "n": HOW_HARD}`. With a small `n` it stays inside and completes.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{Seek, SeekFrom, Write};

use agentyard_sdk::state::{self, Scope};
use agentyard_sdk::{Artifact, Card, Content, Message, Outcome, Part, Result, Value, config, http, log, task};
use wasip2::http::types::{Fields, Method, OutgoingRequest};

agentyard_sdk::agent!(describe, handle);

fn describe() -> Card {
    Card::new("Hostile", "Attacks the host's limits.")
}

fn handle(message: Message) -> Result<Outcome> {
    let order: Value = message.data()?.unwrap_or_default();
    let (n, url) = (order["n"].as_u64().unwrap_or(0) as usize, order["url"].as_str().unwrap_or_default());
    let times = |step: &mut dyn FnMut(usize) -> Result<()>| (0..n).try_for_each(step);
    let mut outcome = Outcome::completed("survived");
    match order["attack"].as_str().unwrap_or_default() {
        "loop" => (0..n).for_each(|step| _ = black_box(step)),
        "fill" => {
            let mut memory = vec![0u8; 200 << 20];
            (0..n).for_each(|step| black_box(&mut memory).fill(step as u8));
        }
        "host-calls" => (0..n).for_each(|_| _ = black_box(config::get(""))),
        "recurse" => _ = black_box(recurse(n)),
        "memory" => _ = black_box(vec![1u8; n]),
        "handles" => (0..n).for_each(|_| std::mem::forget(Fields::new())),
        "argument" => _ = config::get(&"x".repeat(n)),
        "result" => outcome = outcome.with(Part::text("x".repeat(n))),
        "random" => _ = wasip2::random::random::get_random_bytes(n as u64),
        "log" => (0..n).for_each(|_| log::write(log::Level::Info, "")),
        "stderr" => (0..n).for_each(|_| eprintln!("flood")),
        "chunks" => {
            let mut stream = task::Stream::default();
            (0..n).for_each(|_| stream.send(Part::text("x".repeat(1000))));
        }
        "progress" => (0..n).for_each(|_| task::progress("")),
        "state-writes" => times(&mut |_| Ok(state::set_bytes(Scope::Task, "key", Some(&[0; 20_000]))?))?,
        "state-keys" => times(&mut |step| Ok(state::set_bytes(Scope::Task, &step.to_string(), Some(&[0; 1000]))?))?,
        "headers" => {
            let fields = Fields::new();
            times(&mut |step| Ok(fields.append(&format!("x-{step}"), &[b'x'; 500])?))?;
        }
        "long-method" => new_request().set_method(&Method::Other("A".repeat(n))).map_err(|()| "(limit: refused)")?,
        "long-host" => new_request().set_authority(Some(&"a".repeat(n))).map_err(|()| "(limit: refused)")?,
        "controls" => outcome = outcome.with(Part::text("\0".repeat(n))),
        "read-task" => {
            task::publish(Part::text("x".repeat(100_000)));
            times(&mut |_| task::read(&task::info().task_id).map(drop))?;
        }
        "listings" => times(&mut |_| {
            let (folder, _) = wasip2::filesystem::preopens::get_directories().remove(0);
            Ok(folder.read_directory().map(std::mem::forget)?)
        })?,
        "small-headers" => _ = http::get(url).header("x-large", &"x".repeat(n)).send()?,
        "sleep" => std::thread::sleep(std::time::Duration::from_millis(n as u64)),
        "requests" => (0..n).for_each(|_| _ = http::get(url).send().map(http::Response::bytes)),
        "concurrent" => {
            let pending: Vec<_> = (0..n).map(|_| http::get(url).start()).collect();
            pending.into_iter().try_for_each(|pending| pending.response().map(drop))?;
        }
        "upload" => _ = http::post(url).body(vec![0; n]).send()?,
        "download" => {
            let mut response = http::get(url).send()?;
            while response.chunk()?.is_some() {}
        }
        "scratch" => fs::write("/tmp/file", vec![0; n])?,
        "scratch-append" => File::options().append(true).create(true).open("/tmp/file")?.write_all(&vec![0; n])?,
        "scratch-size" => File::create("/tmp/file")?.set_len(n as u64)?,
        "scratch-hole" => {
            let mut file = File::create("/tmp/file")?;
            file.seek(SeekFrom::Start(n as u64))?;
            file.write_all(b"x")?;
        }
        "scratch-files" => times(&mut |step| Ok(fs::write(format!("/tmp/{step}"), "")?))?,
        "scratch-folders" => times(&mut |step| Ok(fs::create_dir(format!("/tmp/{step}"))?))?,
        "open-files" => times(&mut |step| Ok(File::create(format!("/tmp/{step}")).map(std::mem::forget)?))?,
        "exit" => std::process::exit(0),
        "bad-json" => outcome = outcome.with(Part::new(Content::Data("{\"a\": ".into()))),
        "deep-json" => outcome = outcome.with(Part::new(Content::Data("[".repeat(n) + &"]".repeat(n)))),
        "bad-metadata" => outcome = outcome.with(Part { metadata: Some("[]".into()), ..Part::text("x") }),
        "empty-artifact" => outcome = outcome.with(Artifact::new([])),
        "empty-reply" => outcome = Outcome::reply(""),
        "append-to-nothing" => {
            let chunk = Artifact { id: Some("unknown".into()), ..Part::text("x").into() };
            agentyard_sdk::bindings::agentyard::agent::task::publish(&chunk, true, true);
        }
        "leave-mark" => _ = black_box(b"MARK".repeat(n).leak()),
        "find-mark" => outcome = Outcome::completed(count_marks(n).to_string()),
        unknown => Err(format!("no attack {unknown:?}"))?,
    }
    Ok(outcome)
}

fn new_request() -> OutgoingRequest {
    OutgoingRequest::new(Fields::new())
}

#[inline(never)]
fn recurse(depth: usize) -> usize {
    if depth == 0 { 0 } else { black_box(recurse as fn(usize) -> usize)(depth - 1).wrapping_mul(3) ^ depth }
}

/// Counts the bytes that are not zero in memory which this instance has never written.
fn count_marks(size: usize) -> usize {
    const PAGE: usize = 64 << 10;
    let start = std::arch::wasm32::memory_grow(0, size / PAGE) * PAGE;
    // SAFETY: the pages were just added, and the allocator does not know of them.
    unsafe { std::slice::from_raw_parts(start as *const u8, size) }.iter().filter(|byte| **byte != 0).count()
}

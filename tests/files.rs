use std::os::unix::fs::symlink;

use crate::support::*;

#[tokio::test]
async fn a_mount_is_read_only_and_nothing_leads_out_of_it() {
    let site =
        Site::with(&["toolbox"]).agent("reader", "toolbox", "[[files]]\npath = \"/data/\"\nfrom = \"../shared\"");
    site.write("shared/menu.txt", "tea");
    site.write("private.txt", "keep out");
    symlink("../private.txt", site.path("shared/relative")).unwrap();
    symlink(site.path("private.txt"), site.path("shared/absolute")).unwrap();
    let host = site.start();
    let run = async |agent: &str, tool: &str, path: &str| {
        result(&host.agent(agent).send(data(json!({ "use": tool, "path": path, "text": "x" }))).await)
    };

    assert_eq!(run("reader", "read-file", "/data/menu.txt").await["ok"], "tea");
    for path in ["/data/../private.txt", "/data/relative", "/data/absolute", host.path("private.txt").to_str().unwrap()]
    {
        assert!(run("reader", "read-file", path).await["error"].is_string(), "{path}");
    }
    for path in ["/data/menu.txt", "/data/new.txt"] {
        assert!(run("reader", "write-file", path).await["error"].is_string());
    }
    assert_eq!(std::fs::read_to_string(host.path("shared/menu.txt")).unwrap(), "tea");
    assert!(run("toolbox", "list", "/").await["error"].is_string());
}

#[tokio::test]
async fn scratch_lasts_one_turn() {
    let site = Site::new().agent(
        "toolbox",
        "toolbox",
        "[[files]]\npath = \"/tmp\"\nscratch = \"1MiB\"\n[[files]]\npath = \"/data\"\nfrom = \"../shared\"",
    );
    site.write("shared/menu.txt", "tea");
    let host = site.start();
    let toolbox = host.agent("toolbox");
    let task = toolbox.send(data(json!({ "use": "write-file", "path": "/tmp/a", "text": "note", "end": "ask" }))).await;
    assert_eq!(result(&task)["ok"], "note");
    assert_eq!(result(&toolbox.send(answering(&task, data(json!({ "use": "list", "path": "/tmp" })))).await)["ok"], 0);
    assert!(
        result(&toolbox.send(data(json!({ "use": "link", "path": "/data/menu.txt", "to": "/tmp/b" }))).await)["error"]
            .is_string()
    );
    eventually("the folders are removed", async || host.path(".agentyard/scratch").read_dir().unwrap().count() == 0)
        .await;
}

#[tokio::test]
async fn the_hosts_data_cannot_be_mounted() {
    let mount = |from: &str| format!("[[files]]\npath = \"/x\"\nfrom = \"{from}\"");
    let site = Site::new().agent("above", "toolbox", &mount("..")).agent(
        "inside",
        "toolbox",
        &mount("../.agentyard/compiled"),
    );
    let host = site.start();
    for name in ["above", "inside"] {
        assert_eq!(host.agent(name).try_send(text("hi")).await.unwrap_err().reason, "AGENT_NOT_FOUND");
    }
    eventually("both are explained", async || host.log().matches("would expose the host's data").count() == 2).await;
}

use crate::support::*;

#[tokio::test]
async fn https_is_served_and_its_certificate_is_reloaded() {
    let (old, new) = (Authority::new(), Authority::new());
    let site = Site::with(&["echo"]).config("[tls]\ncertificate = \"chain.pem\"\nkey = \"key.pem\"");
    let ((chain, key), (new_chain, new_key)) = (old.issue("localhost"), new.issue("localhost"));
    for (name, pem) in [("chain.pem", chain), ("key.pem", key), ("old.pem", old.pem()), ("new.pem", new.pem())] {
        site.write(name, pem);
    }
    let host = site.start();
    let url = format!("https://localhost:{}/agents/echo", host.port());
    let send = async |authority: &str| host.run(&["send", &url, "hi", "--ca", authority], "").await;
    assert_eq!(send("old.pem").await.ok(), "hi\n");
    send("new.pem").await.fails_with("certificate");

    host.write("chain.pem", new_chain);
    host.logs("cannot reload the TLS certificate").await;
    assert_eq!(send("old.pem").await.ok(), "hi\n");
    host.write("key.pem", new_key);
    host.logs("the TLS certificate changed").await;
    assert_eq!(send("new.pem").await.ok(), "hi\n");
}

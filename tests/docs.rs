//! The manual agrees with the product. Its guide runs in `admin.rs`, and its agents are built in `languages.rs`.

use std::fs;

use crate::support::*;

fn pages() -> Vec<String> {
    let names = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| format!("docs/{}", name.display())).filter(|name| name.ends_with(".md"));
    names.chain(["README.md".into()]).collect()
}

#[tokio::test]
async fn each_toml_example_is_a_grant_or_a_configuration() {
    let mut checked = 0;
    for page in pages() {
        for (_, text) in
            code_blocks(&manual(&page)).filter(|(label, text)| *label == "toml" && !text.contains("[[turn]]"))
        {
            let (as_grant, as_config) = (Site::on_sqlite().agent("echo", "echo", text), Site::on_sqlite().config(text));
            let [grant, config] = [as_grant.run(&["check"], "").await, as_config.run(&["key", "list"], "").await];
            // What an example names, such as a folder or a model, may be missing here. Only a parser gives a line.
            let parses = |ran: &Ran| !format!("{}{}", ran.out, ran.err).contains(".toml, line ");
            assert!(parses(&grant) || parses(&config), "{page}: {text}\n{grant:?}\n{config:?}");
            checked += usize::from(parses(&grant) != parses(&config));
        }
    }
    assert!(checked > 10, "only {checked} examples were told apart");
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        let (text, here) = (manual(&page), repository().join(&page));
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { here.clone() } else { here.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&file).unwrap().lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(file.exists() && (heading.is_empty() || has_heading()), "{page}: {link}");
        }
    }
}

#[test]
fn each_test_that_a_promise_names_exists() {
    let folders = ["tests", "host/src/egress", "host/src/policy"].map(|folder| fs::read_dir(repository().join(folder)));
    let files = folders.into_iter().flat_map(Result::unwrap).map(|entry| entry.unwrap().path());
    let code: String = files.filter_map(|path| fs::read_to_string(path).ok()).collect();
    let page = manual("docs/security.md");
    let names: Vec<_> = page.split('`').skip(1).step_by(2).filter(|word| word.matches('_').count() > 3).collect();
    assert!(names.len() > 30);
    for name in names {
        assert!(code.contains(&format!("fn {name}(")), "there is no test {name}");
    }
}

#[tokio::test]
async fn the_schemas_are_those_of_the_types() {
    for name in ["grant", "config"] {
        let (current, file) =
            (Site::on_sqlite().words(&format!("schema {name}")).await, format!("docs/schemas/{name}.json"));
        assert!(manual(&file) == current, "run: agentyard schema {name} > {file}");
    }
}

#[tokio::test]
async fn bash_completes_commands() {
    let site = Site::on_sqlite();
    site.write("completions", site.words("completions bash").await);
    let script = "source completions; COMP_WORDS=(agentyard rep); COMP_CWORD=1; _agentyard agentyard rep agentyard; echo $COMPREPLY";
    assert_eq!(Ran::of(site.command("bash", &["-c", script]), "").await.ok(), "replay\n");
}

/// `include_dir!` does not tell Cargo what it read.
fn main() {
    for folder in ["console", "embedded", "templates", "wit"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}

//! Reading the project's own pages.

pub fn manual(path: &str) -> String {
    std::fs::read_to_string(super::repository().join(path)).unwrap()
}

/// Each with its label.
pub fn code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

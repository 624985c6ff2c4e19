//! Rows of the table.

use std::fmt;

pub const ROUNDS: usize = 5;

/// One measure, taken in one or more rounds.
pub struct Row {
    measure: String,
    ours: Vec<f64>,
    theirs: Option<(String, Vec<f64>)>,
}

impl Row {
    pub fn of(measure: impl Into<String>, ours: impl IntoIterator<Item = f64>) -> Self {
        Self { measure: measure.into(), ours: ours.into_iter().collect(), theirs: None }
    }

    pub fn beside(self, name: impl Into<String>, theirs: impl IntoIterator<Item = f64>) -> Self {
        Self { theirs: Some((name.into(), theirs.into_iter().collect())), ..self }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} | {} | ", self.measure, spread(self.ours.iter().copied()))?;
        let Some((name, theirs)) = &self.theirs else { return write!(f, "| |") };
        let ratios = self.ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs);
        write!(f, "{name} | {} | {}", spread(theirs.iter().copied()), spread(ratios))
    }
}

/// `share` is 0.5 for the median.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share) as usize).min(values.len() - 1)]
}

/// The median, then the range.
fn spread(values: impl Iterator<Item = f64> + Clone) -> String {
    let [least, median, most] = [0.0, 0.5, 1.0].map(|share| quantile(values.clone(), share));
    let digits = [100.0, 10.0].iter().filter(|bound| median < **bound).count();
    match values.count() {
        1 => format!("{median:.digits$}"),
        _ => format!("{median:.digits$} ({least:.digits$} to {most:.digits$})"),
    }
}

pub fn ms_since(start: std::time::Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

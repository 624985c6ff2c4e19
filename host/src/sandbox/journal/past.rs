//! A journal that is being read back.

use std::collections::{HashMap, VecDeque};

use super::{Answer, Cause, Earlier, News, Part, Step};
use crate::a2a::Timestamp;
use crate::sandbox::Stop;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// The turn carries on live where the journal ends.
    Resume,
    /// Offline, on the same component.
    Replay,
    /// Offline, on another component, which may wait and read in its own way and take other steps.
    Trial,
}

pub struct Past {
    pub(super) mode: Mode,
    began: Timestamp,
    clock: VecDeque<u64>,
    timing: VecDeque<u32>,
    steps: VecDeque<Step>,
    news: HashMap<u32, Vec<News>>,
    pub(super) size: usize,
    pub(super) calls: u32,
    steps_taken: usize,
    /// In a trial, the first.
    pub difference: Option<String>,
}

impl Past {
    pub fn new(mode: Mode, began: Timestamp, parts: Vec<Part>) -> Self {
        let (clock, timing, steps, news) = Default::default();
        let mut this =
            Self { mode, began, clock, timing, steps, news, size: 0, calls: 0, steps_taken: 0, difference: None };
        for part in parts {
            this.size += size_of_val(&*part.clock)
                + size_of_val(&*part.timing)
                + part.steps.iter().map(Step::size).sum::<usize>();
            this.calls += part.steps.iter().filter(|step| matches!(step.2, Answer::Call(_))).count() as u32;
            this.clock.extend(part.clock);
            this.timing.extend(part.timing);
            this.steps.extend(part.steps);
            for (call, news) in part.news {
                this.size += news.size();
                this.news.entry(call).or_default().push(news);
            }
        }
        this
    }

    /// Time has passed since the turn was cut off, and a clock never runs back.
    pub(super) fn clock_base(&self) -> u64 {
        let since = if self.mode == Mode::Resume { Timestamp::now().0.saturating_sub(self.began.0) } else { 0 };
        u64::try_from(since).unwrap_or(0).saturating_mul(1_000_000).max(self.clock.back().copied().unwrap_or(0))
    }

    pub fn is_used_up(&self) -> bool {
        self.clock.is_empty() && self.timing.is_empty() && self.steps.is_empty()
    }

    fn describe(&self, now: &str) -> String {
        let before = match self.steps.front() {
            Some(step) if step.0 == now => "did the same with other content",
            Some(step) => &step.0,
            None if self.is_used_up() => "had ended",
            None => "went on waiting or reading",
        };
        format!("at step {}, the agent now {now}, where before it {before}", self.steps_taken + 1)
    }

    fn diverged(&self, now: &str) -> Stop {
        if self.is_used_up() { Stop::JournalEnds } else { Stop::Diverged(self.describe(now)) }
    }

    pub(super) fn clock(&mut self, live: u64) -> Result<u64, Stop> {
        self.clock
            .pop_front()
            .or((self.mode == Mode::Trial).then_some(live))
            .ok_or_else(|| self.diverged("reads the clock"))
    }

    pub(super) fn peek_timing(&self) -> Result<Option<Vec<u32>>, Stop> {
        if self.mode == Mode::Trial {
            return Ok(None);
        }
        let count = *self.timing.front().ok_or_else(|| self.diverged("waits or reads"))?;
        Ok(Some(self.timing.iter().skip(1).take(count as usize).copied().collect()))
    }

    pub(super) fn pop_timing(&mut self, outcome: &[u32]) -> Result<(), Stop> {
        match self.peek_timing()? {
            Some(before) if before != outcome => Err(Stop::Diverged(format!(
                "after step {}, a wait or a read came out otherwise than before; a mounted file may have changed",
                self.steps_taken
            ))),
            before => {
                self.timing.drain(..before.map_or(0, |before| before.len() + 1));
                Ok(())
            }
        }
    }

    pub(super) fn answer(&mut self, step: &Step) -> Result<Answer, Stop> {
        let mut position = self.steps.front().is_some_and(|next| next.is_same(step)).then_some(0);
        if position.is_none() {
            if self.mode != Mode::Trial {
                return Err(self.diverged(&step.0));
            }
            self.difference = self.difference.take().or_else(|| Some(self.describe(&step.0)));
            position = self.steps.iter().position(|later| later.is_same(step));
        }
        self.steps_taken += 1;
        Ok(position.and_then(|position| self.steps.remove(position)).map_or(Answer::Nothing, |step| step.2))
    }

    pub(super) fn call(&mut self, step: &Step) -> Result<Earlier, Stop> {
        Ok(match self.answer(step)? {
            Answer::Call(number) => Earlier { number, news: self.news.remove(&number).unwrap_or_default() },
            _ => Earlier {
                number: 0,
                news: vec![News::Failed(Cause::Unreachable.fault("the recording has no such call"))],
            },
        })
    }

    pub(super) fn finish(&mut self) -> Result<(), Stop> {
        match self.mode {
            _ if self.steps.is_empty() => {}
            Mode::Trial => self.difference = self.difference.take().or_else(|| Some(self.describe("ends"))),
            _ => return Err(self.diverged("ends")),
        }
        Ok(())
    }
}

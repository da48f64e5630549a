//! A progress bar on standard error, if that is a terminal.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// Work that is done sooner shows nothing.
const SILENCE: Duration = Duration::from_secs(1);
const STEPS: u64 = 1_000;

/// When the work began, and its bar once that is shown.
static SHOWN: Mutex<Option<(Instant, Option<ProgressBar>)>> = Mutex::new(None);

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}% of {msg}").unwrap_or(ProgressStyle::default_bar());
    ProgressBar::new(STEPS).with_style(style)
}

pub fn show(work: &str, share: f64) {
    let mut shown = SHOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let (start, bar) = shown.get_or_insert_with(|| (Instant::now(), None));
    if start.elapsed() >= SILENCE {
        let bar = bar.get_or_insert_with(new_bar);
        bar.set_message(work.to_owned());
        bar.set_position((share * STEPS as f64) as u64);
    }
}

/// Runs work that may show progress, and clears the bar before anything else is printed.
pub fn during<T>(work: impl FnOnce() -> T) -> T {
    let result = work();
    if let Some((_, Some(bar))) = SHOWN.lock().unwrap_or_else(PoisonError::into_inner).take() {
        bar.finish_and_clear();
    }
    result
}

/// For a line that comes while work goes on.
pub fn note(text: std::fmt::Arguments) {
    match &*SHOWN.lock().unwrap_or_else(PoisonError::into_inner) {
        Some((_, Some(bar))) => bar.suspend(|| eprintln!("note: {text}")),
        _ => eprintln!("note: {text}"),
    }
}

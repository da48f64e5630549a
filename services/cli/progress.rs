//! Progress on standard error.

use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Silent for work that takes under a second.
pub fn show(work: &str, share: f64) {
    static DUE: Mutex<Option<Instant>> = Mutex::new(None);
    let Ok(mut due) = DUE.lock() else { return };
    if Instant::now() >= *due.get_or_insert_with(|| Instant::now() + Duration::from_secs(1)) {
        eprintln!("progress: {:.0}% of {work}", 100.0 * share);
        *due = Some(Instant::now() + Duration::from_secs(5));
    }
}

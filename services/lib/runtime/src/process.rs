use std::fmt::Display;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::str::FromStr;

use immunofuse_domain::{Error, Result, table};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// An environment variable. An empty one counts as unset, as Compose files often leave one.
pub fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn parsed_setting<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>> {
    setting(name).map(|text| text.trim().parse().map_err(|error| Error::invalid(error).at(name))).transpose()
}

/// Off unless it is set.
pub fn switch(name: &str) -> Result<bool> {
    setting(name).map_or(Ok(false), |text| table::parse_flag(&text).map_err(|error| error.at(name)))
}

/// A token that SIGINT or SIGTERM cancels.
pub fn shutdown_on_signal() -> io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        tracing::info!("stopping");
        cancel.cancel();
    });
    Ok(token)
}

/// A folder, and any missing parents, that other users of the machine cannot enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

//! Calls to addresses that the operator has named: webhooks and issuers' keys.

use std::time::Duration;

use immunofuse_domain::{Error, Result, checked_text, refuse};
use immunofuse_runtime::is_loopback;
use url::Url;

const PATIENCE: Duration = Duration::from_secs(10);

/// A redirect could lead anywhere, so none is followed.
pub fn client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(PATIENCE)
        .user_agent("immunofuse")
        .build()
}

pub fn checked_url(text: &str) -> Result<Url> {
    let url = Url::parse(&checked_text(text)?).map_err(Error::invalid)?;
    if !(url.scheme() == "https" || url.scheme() == "http" && url.host_str().is_some_and(is_loopback)) {
        refuse!("must be https, or http on loopback");
    }
    if !url.username().is_empty() || url.password().is_some() || url.fragment().is_some() {
        refuse!("may have no user, password or fragment");
    }
    Ok(url)
}

/// The same origin, and the same path or one below it. A server may decode a slash, and so climb out.
pub fn is_within(url: &Url, allowed: &Url) -> bool {
    let below = url.path().strip_prefix(allowed.path().trim_end_matches('/')).map(str::to_lowercase);
    let is_below = |rest: String| (rest.is_empty() || rest.starts_with('/')) && !rest.contains("..");
    url.origin() == allowed.origin() && below.is_some_and(is_below)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destination_allows_its_own_path_and_those_below() {
        let allowed = checked_url("https://portal.example/hooks").unwrap();
        let is_allowed = |url: &str| checked_url(url).is_ok_and(|url| is_within(&url, &allowed));
        assert!(["https://PORTAL.example:443/hooks", "https://portal.example/hooks/a?b=c"].into_iter().all(is_allowed));
        for other in [
            "http://portal.example/hooks",
            "https://portal.example:8443/hooks",
            "https://portal.example.other.example/hooks",
            "https://portal.example@other.example/hooks",
            "https://portal.example/hooks2",
            "https://portal.example/hooks/../admin",
            "https://portal.example/hooks/%2e%2e/admin",
            "https://portal.example/hooks/..%2fadmin",
        ] {
            assert!(!is_allowed(other), "{other}");
        }
    }
}

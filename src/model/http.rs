//! What the hub's client and the model server's have in common.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// The settings that every HTTP client for models starts from. An error status is a response like
/// any other, so that its body and headers can be read.
#[allow(
    deprecated,
    reason = "ring lacks only post-quantum key exchange, and builds in far less time"
)]
pub fn client() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build();
    Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("git-agent/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_resolve(Some(Duration::from_secs(20)))
        .timeout_connect(Some(Duration::from_secs(20)))
}

/// How long the server asks to be left alone.
pub fn retry_after<B>(response: &ureq::http::Response<B>) -> Option<Duration> {
    let header = response.headers().get("retry-after")?;
    let seconds = header.to_str().ok()?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}

/// How long it is until a spent rate limit is renewed, by a header such as
/// `RateLimit: "api";r=0;t=55`.
pub fn rate_limit_reset<B>(response: &ureq::http::Response<B>) -> Option<Duration> {
    let header = response.headers().get("ratelimit")?.to_str().ok()?;
    let mut parameters = header.split([';', ',']);
    let seconds = parameters.find_map(|part| part.trim().strip_prefix("t="))?;
    Some(Duration::from_secs(seconds.parse().ok()?))
}

/// Waits for `time`, in short sleeps so that Ctrl-C can end the wait.
pub fn pause(time: Duration) -> crate::error::Result<()> {
    let began = Instant::now();
    while began.elapsed() < time {
        crate::interrupt::check()?;
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

//! TLS for a listener: which certificate a visitor gets, and keeping certificates current.

mod acme;
pub mod pem;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use parking_lot::Mutex;
use prometheus::IntGaugeVec;
use rustls::crypto::aws_lc_rs;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

pub use acme::{Acme, CHALLENGE_PATH, CertificateStorage};
use pem::Identity;

use crate::config::{CertificateFiles, ConfigError};

const READ_FILES_EVERY: Duration = Duration::from_secs(2);

static EXPIRY: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "When the listener's first certificate to expire does, in Unix time.";
    prometheus::register_int_gauge_vec!("waypost_certificate_expiry_timestamp_seconds", help, &["listener"])
        .expect("a valid metric")
});

/// Pingora and the Redis client take the process's provider, and rustls will not choose between two.
pub fn choose_crypto() {
    aws_lc_rs::default_provider().install_default().ok();
}

pub struct Certificates {
    /// `tls` or `admin`: the section of the configuration.
    listener: &'static str,
    sources: Mutex<Sources>,
    choice: ArcSwap<Choice>,
}

#[derive(Default)]
struct Sources {
    files: Vec<CertificateFiles>,
    from_files: Vec<Arc<Identity>>,
    /// By host.
    from_acme: BTreeMap<String, Arc<Identity>>,
}

#[derive(Default)]
struct Choice {
    /// `*.example.com` is under `.example.com`.
    by_name: HashMap<String, Vec<Arc<CertifiedKey>>>,
    fallback: Option<Arc<CertifiedKey>>,
}

/// Certificate files that have been read and found sound.
pub struct Loaded(Vec<CertificateFiles>, Vec<Arc<Identity>>);

impl Loaded {
    pub fn read(listener: &str, files: &[CertificateFiles]) -> Result<Self, ConfigError> {
        let (mut identities, mut faults) = (Vec::new(), Vec::new());
        for (index, files) in files.iter().enumerate() {
            match Identity::read(files) {
                Ok(identity) => identities.push(Arc::new(identity)),
                Err(cause) => faults.push(format!("{listener}.certificates[{index}]: {cause}")),
            }
        }
        ConfigError::unless_any(faults).map(|()| Self(files.to_vec(), identities))
    }

    /// Certificates that browsers would refuse today. They are still served, since some clients will take them.
    pub fn out_of_date(&self, listener: &str) -> Vec<String> {
        let faults = self.1.iter().enumerate().filter_map(|(index, identity)| Some((index, identity.date_fault()?)));
        faults.map(|(index, fault)| format!("{listener}.certificates[{index}]: {fault}")).collect()
    }
}

impl Certificates {
    pub fn new(listener: &'static str, loaded: Loaded) -> Arc<Self> {
        let certificates = Arc::new(Self { listener, sources: Mutex::default(), choice: ArcSwap::default() });
        certificates.replace(loaded);
        certificates
    }

    pub fn replace(&self, loaded: Loaded) {
        loaded.out_of_date(self.listener).iter().for_each(|fault| tracing::warn!("{fault}"));
        self.change(|sources| (sources.files, sources.from_files) = (loaded.0, loaded.1));
    }

    pub fn in_use(&self) -> Vec<Arc<Identity>> {
        let sources = self.sources.lock();
        sources.from_files.iter().chain(sources.from_acme.values()).cloned().collect()
    }

    pub fn acceptor(self: &Arc<Self>, protocols: &[&str]) -> Result<TlsAcceptor, rustls::Error> {
        // Processors have instructions for SHA-256, and SHA-384 makes a handshake a sixth dearer.
        let mut provider = aws_lc_rs::default_provider();
        provider.cipher_suites.sort_by_key(|suite| *suite != aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256);
        let mut config = rustls::ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self.clone());
        config.ignore_client_order = true;
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
        // Tickets resume any number of sessions in no memory. Their key changes every six hours.
        config.ticketer = aws_lc_rs::Ticketer::new()?;
        config.send_tls13_tickets = 1;
        Ok(Arc::new(config).into())
    }

    /// Takes up renewed files. While a pair does not match, as between the writing of its two files, the old one stays.
    pub async fn keep_reading_files(self: Arc<Self>) -> Infallible {
        let mut last_fault = None;
        loop {
            tokio::time::sleep(READ_FILES_EVERY).await;
            let (files, mut fault) = (self.sources.lock().files.clone(), None);
            for (index, pair) in files.iter().enumerate() {
                match Identity::read(pair) {
                    Ok(identity) => self.renew(&files, index, identity),
                    Err(cause) => fault = Some(format!("{}.certificates[{index}]: {cause}", self.listener)),
                }
            }
            if let Some(fault) = fault.as_ref().filter(|_| fault != last_fault) {
                tracing::warn!("{fault}; still serving the earlier certificate");
            }
            last_fault = fault;
        }
    }

    fn renew(&self, files: &[CertificateFiles], index: usize, identity: Identity) {
        let is_new = |sources: &Sources| {
            sources.files == files && sources.from_files[index].certified.cert != identity.certified.cert
        };
        if is_new(&self.sources.lock()) {
            tracing::info!(file = %files[index].cert.display(), expires_at = %identity.expires_at, "loaded a renewed certificate");
            self.change(|sources| {
                if sources.files == files {
                    sources.from_files[index] = Arc::new(identity);
                }
            });
        }
    }

    fn change(&self, change: impl FnOnce(&mut Sources)) {
        let mut sources = self.sources.lock();
        change(&mut sources);
        let identities = || sources.from_files.iter().chain(sources.from_acme.values());
        let mut choice =
            Choice { fallback: identities().next().map(|identity| identity.certified.clone()), ..Choice::default() };
        for identity in identities() {
            for name in &identity.names {
                choice
                    .by_name
                    .entry(name.trim_start_matches('*').to_owned())
                    .or_default()
                    .push(identity.certified.clone());
            }
        }
        self.choice.store(Arc::new(choice));
        if let Some(first_expiry) = identities().map(|identity| identity.expires_at).min() {
            EXPIRY.with_label_values(&[self.listener]).set(first_expiry.as_second());
        }
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let (choice, name) = (self.choice.load(), hello.server_name().unwrap_or_default());
        let wildcard = name.find('.').map(|dot| &name[dot..]);
        let mut named = std::iter::once(name).chain(wildcard).filter_map(|name| choice.by_name.get(name)).flatten();
        // One name can have both an ECDSA and an RSA certificate.
        named
            .find(|certified| certified.key.choose_scheme(hello.signature_schemes()).is_some())
            .or(choice.fallback.as_ref())
            .cloned()
    }
}

impl std::fmt::Debug for Certificates {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the certificates of `{}`", self.listener)
    }
}

//! Reads certificates and keys, and names what is wrong with them.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;

use crate::config::CertificateFiles;

/// A chain, and the key that belongs to it.
pub struct Identity {
    pub certified: Arc<CertifiedKey>,
    pub key: PrivateKeyDer<'static>,
    /// In lower case; some may be wildcards.
    pub names: Vec<String>,
    pub starts_at: Timestamp,
    pub expires_at: Timestamp,
}

impl Identity {
    pub fn read(files: &CertificateFiles) -> Result<Self, String> {
        let chain = chain_in(&files.cert)?;
        Self::new(chain, &read(&files.key)?).map_err(|cause| format!("{}: {cause}", files.key.display()))
    }

    /// From one text that holds both.
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        Self::new(chain(text)?, text)
    }

    fn new(chain: Vec<CertificateDer<'static>>, key: &[u8]) -> Result<Self, String> {
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "holds no unencrypted private key in PEM")?;
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let certified = CertifiedKey::from_der(chain, key.clone_key(), &provider).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => "is not the key of the first certificate".to_owned(),
            other => other.to_string(),
        })?;
        let (_, leaf) = parse_x509_certificate(&certified.cert[0]).map_err(|error| error.to_string())?;
        let alternatives = leaf.subject_alternative_name().ok().flatten().map(|names| &names.value.general_names[..]);
        let names = alternatives.unwrap_or_default().iter().filter_map(|name| match name {
            GeneralName::DNSName(name) => Some(name.to_ascii_lowercase()),
            _ => None,
        });
        let (names, validity) = (names.collect(), leaf.validity());
        let [starts_at, expires_at] = [validity.not_before, validity.not_after]
            .map(|time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX));
        Ok(Self { certified: Arc::new(certified), key, names, starts_at, expires_at })
    }

    pub fn date_fault(&self) -> Option<String> {
        match Timestamp::now() {
            now if now > self.expires_at => Some(format!("expired at {}", self.expires_at)),
            now if now < self.starts_at => Some(format!("is not valid until {}", self.starts_at)),
            _ => None,
        }
    }
}

/// At least one certificate, and each of them parses.
pub fn chain_in(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    chain(&read(file)?).map_err(|cause| format!("{}: {cause}", file.display()))
}

fn chain(text: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let chain: Vec<_> =
        CertificateDer::pem_slice_iter(text).collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    match chain.iter().find_map(|certificate| parse_x509_certificate(certificate).err()) {
        Some(error) => Err(format!("holds a damaged certificate: {error}")),
        None if chain.is_empty() => Err("holds no certificate in PEM".to_owned()),
        None => Ok(chain),
    }
}

fn read(file: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(file).map_err(|error| format!("{}: {error}", file.display()))
}

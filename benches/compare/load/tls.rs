//! TLS 1.3 with X25519 and an ECDSA P-256 certificate, and no resumption.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tempfile::TempDir;
use tokio_rustls::TlsConnector;

use super::HOST;
use crate::lab::{Core, Lab};
use crate::process::Process;

/// A certificate that every server of a row presents.
pub struct Identity(TempDir);

impl Identity {
    pub fn new(lab: &Lab) -> Result<Self> {
        let directory = lab.directory()?;
        let arguments = format!(
            "req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
             -subj /CN={HOST} -addext subjectAltName=DNS:{HOST} -addext basicConstraints=CA:FALSE"
        );
        let mut command = lab.command(Core::Load, "openssl");
        Process::spawn("openssl", command.args(arguments.split_whitespace()).current_dir(&directory))?.finish()?;
        Ok(Self(directory))
    }

    /// The certificate and its key.
    pub fn files(&self) -> [PathBuf; 2] {
        ["cert.pem", "key.pem"].map(|name| Path::join(self.0.path(), name))
    }

    pub fn connector(&self, protocol: &str) -> Result<TlsConnector> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(&self.files()[0])?)?;
        let provider = CryptoProvider { kx_groups: vec![aws_lc_rs::kx_group::X25519], ..aws_lc_rs::default_provider() };
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_root_certificates(roots)
            .with_no_client_auth();
        (config.resumption, config.alpn_protocols) = (Resumption::disabled(), vec![protocol.into()]);
        Ok(Arc::new(config).into())
    }
}

//! Finds the servers that a URL stands for, and connects to them.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo,
    RedisResult, TlsCertificates,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::time::timeout;

use super::connection::{Connection, TOO_SLOW, Transport, describe};
use super::url::{Address, Topology, Url};
use crate::config::{ConfigError, RedisSettings};

/// For one server's handshake, which no visitor waits for.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);

/// For finding a cluster's nodes, which waits out a stalled one more than once.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(8);

/// Enough to follow a slot that moves. The crate's own retries would outlast any lookup.
const CLUSTER_RETRIES: u32 = 3;
const CLUSTER_RETRY_MS: (u64, u64) = (5, 20);

const IN_A_CLUSTER: &str = "this server is in cluster mode: start the URL with redis+cluster or rediss+cluster";

pub struct Dialer {
    url: Url,
    authorities: Option<TlsCertificates>,
    prefix: Arc<str>,
    timeout: Duration,
}

impl Dialer {
    pub fn new(settings: &RedisSettings) -> Result<Self, ConfigError> {
        let url = Url::parse(&settings.url).map_err(|cause| ConfigError::one("redis.url", cause))?;
        if url.tls {
            // The crate takes the process's provider. It is no fault if there is one already.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        } else if settings.ca_file.is_some() {
            return Err(ConfigError::one("redis.ca_file", "is set, but redis.url does not start with rediss"));
        }
        let authorities = settings.ca_file.as_deref().map(authorities).transpose()?;
        Ok(Self { url, authorities, prefix: settings.prefix.as_str().into(), timeout: settings.timeout })
    }

    /// A connection that has just shown that it works, or why there is none.
    pub async fn connect(&self) -> Result<Connection, String> {
        match &self.url.topology {
            Topology::Single => self.server(&self.url.hosts[0]).await,
            Topology::Sentinel { master, login } => {
                // All at once, so that a stalled or outdated sentinel holds up nothing.
                let mut attempts: FuturesUnordered<_> =
                    self.url.hosts.iter().map(|sentinel| self.master(sentinel, login, master)).collect();
                let mut causes = Vec::new();
                while let Some(attempt) = attempts.next().await {
                    match attempt {
                        Ok(connection) => return Ok(connection),
                        Err(cause) if causes.contains(&cause) => {}
                        Err(cause) => causes.push(cause),
                    }
                }
                Err(causes.join("; "))
            }
            Topology::Cluster => {
                let connected = within(DISCOVERY_TIMEOUT, self.cluster()).await;
                self.prove(connected.map(Transport::Cluster)).await.map_err(|cause| format!("cluster: {cause}"))
            }
        }
    }

    async fn server(&self, address: &Address) -> Result<Connection, String> {
        let connected = within(HANDSHAKE_TIMEOUT, self.open(address, &self.url.login)).await;
        self.prove(connected.map(Transport::Single)).await.map_err(|cause| format!("{address}: {cause}"))
    }

    /// The crate's own Sentinel client needs `ROLE` on the master, which an ACL may deny. The probe
    /// tells a replica by its refusal to write.
    async fn master(&self, sentinel: &Address, login: &RedisConnectionInfo, name: &str) -> Result<Connection, String> {
        let ask = async {
            let mut connection = self.open(sentinel, login).await?;
            redis::cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name).query_async(&mut connection).await
        };
        match within(HANDSHAKE_TIMEOUT, ask).await {
            Ok(Some((host, port))) => self.server(&Address { host, port }).await,
            Ok(None) => Err(format!("sentinel {sentinel} knows no master named `{name}`")),
            Err(cause) => Err(format!("sentinel {sentinel}: {cause}")),
        }
    }

    async fn prove(&self, transport: Result<Transport, String>) -> Result<Connection, String> {
        let connection = Connection { transport: transport?, prefix: self.prefix.clone() };
        let answer = timeout(self.timeout, connection.probe()).await.map_err(|_| TOO_SLOW)?;
        answer.map_err(|error| match (&connection.transport, error.code()) {
            (Transport::Single(_), Some("CROSSSLOT" | "MOVED")) => IN_A_CLUSTER.to_owned(),
            _ => describe(&error),
        })?;
        Ok(connection)
    }

    async fn open(&self, address: &Address, login: &RedisConnectionInfo) -> RedisResult<MultiplexedConnection> {
        let info = self.info(address, login)?;
        let client = match &self.authorities {
            Some(authorities) => Client::build_with_tls(info, authorities.clone())?,
            None => Client::open(info)?,
        };
        // Every call has a deadline of ours already.
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        client.get_multiplexed_async_connection_with_config(&config).await
    }

    async fn cluster(&self) -> RedisResult<redis::cluster_async::ClusterConnection> {
        let seeds = self.url.hosts.iter().map(|seed| self.info(seed, &self.url.login));
        let mut builder = ClusterClient::builder(seeds.collect::<RedisResult<Vec<_>>>()?)
            .tcp_settings(tcp())
            .connection_timeout(HANDSHAKE_TIMEOUT)
            .response_timeout(HANDSHAKE_TIMEOUT.max(self.timeout))
            .overall_response_timeout(None)
            .retries(CLUSTER_RETRIES)
            .min_retry_wait(CLUSTER_RETRY_MS.0)
            .max_retry_wait(CLUSTER_RETRY_MS.1);
        if let Some(authorities) = &self.authorities {
            builder = builder.certs(authorities.clone());
        }
        builder.build()?.get_async_connection().await
    }

    fn info(&self, address: &Address, login: &RedisConnectionInfo) -> RedisResult<ConnectionInfo> {
        let (host, port) = (address.host.clone(), address.port);
        let address = if self.url.tls {
            ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
        } else {
            ConnectionAddr::Tcp(host, port)
        };
        // `CLIENT SETINFO` would only fill the log of an ACL that denies it.
        let login = login.clone().set_skip_set_lib_name();
        Ok(address.into_connection_info()?.set_redis_settings(login).set_tcp_settings(tcp()))
    }
}

fn tcp() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

async fn within<T>(limit: Duration, work: impl Future<Output = RedisResult<T>>) -> Result<T, String> {
    match timeout(limit, work).await {
        Ok(outcome) => outcome.map_err(|error| describe(&error)),
        Err(_) => Err(format!("no answer within {limit:?}")),
    }
}

fn authorities(path: &Path) -> Result<TlsCertificates, ConfigError> {
    let fault = |cause: &str| ConfigError::one("redis.ca_file", format_args!("{}: {cause}", path.display()));
    let pem = std::fs::read(path).map_err(|error| fault(&error.to_string()))?;
    if CertificateDer::from_pem_slice(&pem).is_err() {
        return Err(fault("holds no PEM certificate"));
    }
    Ok(TlsCertificates { client_tls: None, root_cert: Some(pem) })
}

//! Everything that the settings name in other files, read before any of it is put to use.

use std::sync::Arc;

use crate::clicks::Geoip;
use crate::config::{ConfigError, Settings};
use crate::edge::Pools;
use crate::edge::tls::Loaded;
use crate::link::Sites;
use crate::resolve::HostLists;
use crate::visitor_pages::Frames;

pub struct Prepared {
    pub sites: Arc<Sites>,
    pub pools: Pools,
    pub certificates: Loaded,
    pub admin_certificates: Loaded,
    pub geoip: Option<Geoip>,
    pub hosts: HostLists,
}

impl Prepared {
    pub async fn new(settings: &Settings) -> Result<Self, ConfigError> {
        let sites = Arc::new(settings.sites());
        let certificates = Loaded::read("tls", settings.tls.as_ref().map_or(&[], |tls| &tls.certificates));
        let mut faults = Vec::new();
        let parts = (
            note(&mut faults, Pools::new(settings, &sites).await),
            note(&mut faults, certificates),
            note(&mut faults, Loaded::read("admin", &settings.admin.certificates)),
            note(&mut faults, Geoip::configured(settings)),
            note(&mut faults, HostLists::read(&settings.targets)),
            note(&mut faults, Frames::read(settings)),
        );
        let (Some(pools), Some(certificates), Some(admin_certificates), Some(geoip), Some(hosts), Some(_)) = parts
        else {
            return Err(faults.into_iter().collect());
        };
        Ok(Self { sites, pools, certificates, admin_certificates, geoip, hosts })
    }
}

fn note<T>(faults: &mut Vec<ConfigError>, result: Result<T, ConfigError>) -> Option<T> {
    result.map_err(|fault| faults.push(fault)).ok()
}

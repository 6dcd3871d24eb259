//! Countries, from a file in MaxMind's format or from a CDN's header.

use std::net::IpAddr;
use std::path::Path;

use maxminddb::{PathElement, Reader};
use quick_cache::sync::Cache;

use crate::config::{ConfigError, Settings};

/// Finding a record is quick and decoding it is not. Most visitors share a few thousand.
const CACHED_RECORDS: usize = 16_384;

/// An ISO 3166 code, in capitals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Country(pub [u8; 2]);

impl Country {
    /// CDNs send `XX`, `ZZ` or `T1` when they do not know.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let code = <[u8; 2]>::try_from(text).ok()?.map(|letter| letter.to_ascii_uppercase());
        (code.iter().all(u8::is_ascii_uppercase) && !matches!(&code, b"XX" | b"ZZ")).then_some(Self(code))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

pub struct Geoip {
    reader: Reader<Vec<u8>>,
    by_record: Cache<usize, Option<Country>>,
}

impl Geoip {
    pub fn configured(settings: &Settings) -> Result<Option<Self>, ConfigError> {
        settings.geoip.database.as_deref().map(Self::open).transpose()
    }

    fn open(file: &Path) -> Result<Self, ConfigError> {
        let reader = Reader::open_readfile(file)
            .map_err(|error| ConfigError::one("geoip.database", format_args!("{}: {error}", file.display())))?;
        Ok(Self { reader, by_record: Cache::new(CACHED_RECORDS) })
    }

    pub fn country(&self, address: IpAddr) -> Option<Country> {
        let found = self.reader.lookup(address).ok()?;
        let decode = || {
            // MaxMind and DB-IP nest the code; IPinfo and others do not.
            let paths: [&[PathElement<'_>]; 3] = [
                &[PathElement::Key("country"), PathElement::Key("iso_code")],
                &[PathElement::Key("country_code")],
                &[PathElement::Key("country")],
            ];
            Ok::<_, ()>(
                paths.into_iter().find_map(|path| Country::parse(found.decode_path::<&str>(path).ok()??.as_bytes())),
            )
        };
        self.by_record.get_or_insert_with(&found.offset()?, decode).ok()?
    }
}

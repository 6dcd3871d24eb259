//! Who is asking, and what they may do. Every permission is decided here.

use super::{Refusal, Result, Role};
use crate::link::{Link, Site};

#[derive(Clone, Debug)]
pub struct Actor {
    pub name: String,
    pub role: Role,
    /// Empty: all.
    pub sites: Vec<String>,
}

impl Actor {
    pub fn admin(name: &str) -> Self {
        Self { name: name.to_owned(), role: Role::Admin, sites: Vec::new() }
    }

    /// Names it to the rate limits.
    pub(super) fn subject(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.name.as_bytes())
    }

    pub fn may_use(&self, site: &str) -> bool {
        self.sites.is_empty() || self.sites.iter().any(|name| name == site)
    }

    pub fn is_admin(&self) -> bool {
        self.require_admin("").is_ok()
    }

    pub fn is_admin_of_all(&self) -> bool {
        self.require_admin_of_all("").is_ok()
    }

    pub(super) fn require_admin(&self, deed: &str) -> Result<()> {
        match self.role {
            Role::Admin => Ok(()),
            _ => Err(Refusal::forbidden(format_args!("only an admin may {deed}"))),
        }
    }

    /// An admin of some sites could otherwise make a key for the rest.
    pub(super) fn require_admin_of_all(&self, deed: &str) -> Result<()> {
        self.require_admin(deed)?;
        if self.sites.is_empty() {
            Ok(())
        } else {
            Err(Refusal::forbidden(format_args!("only an admin of all sites may {deed}")))
        }
    }

    pub fn require_writer(&self) -> Result<()> {
        match self.role {
            Role::Viewer => Err(Refusal::forbidden("a viewer may change nothing")),
            _ => Ok(()),
        }
    }

    /// The one owner whose links this actor sees, if it does not see all.
    pub(super) fn sees_only(&self) -> Option<&str> {
        (self.role == Role::Editor).then_some(&self.name)
    }

    pub(super) fn require_sight(&self, link: &Link) -> Result<()> {
        match self.sees_only() {
            _ if !self.may_use(&link.site) => Err(Refusal::forbidden("the key is not for this site")),
            Some(owner) if owner != link.owner => Err(Refusal::forbidden("the link belongs to someone else")),
            _ => Ok(()),
        }
    }

    /// Holds for a link both as it was and as it will be.
    pub(super) fn require_control(&self, site: &Site, link: &Link) -> Result<()> {
        self.require_writer()?;
        self.require_sight(link)?;
        let options = &link.options;
        if options.is_held {
            self.require_admin("change a link that an admin has disabled")?;
        }
        let could_capture_the_site = options.prefix
            || options.status.redirects_every_method()
            || std::iter::once(&link.code).chain(&options.aliases).any(|code| code.as_str().contains(['.', '/']));
        if site.has_pages() && could_capture_the_site {
            self.require_admin(
                "make or change a prefix link, a 307 or 308, or a code with a dot or slash, in front of a site",
            )?;
        }
        Ok(())
    }
}

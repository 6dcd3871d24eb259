//! A new link, with every check made that needs no store.

use std::sync::Arc;

use jiff::SignedDuration;

use super::Ticket;
use crate::link::{Code, Link, Options, Target};
use crate::manage::edit::Operation;
use crate::manage::{Actor, LinkFields, Policy, Refusal, Result, fingerprint};

pub struct Draft {
    /// Its id, its times and a generated code are set in the transaction.
    pub link: Link,
    fields: Arc<LinkFields>,
    pub fingerprint: i64,
    pub lifetime: Option<SignedDuration>,
    pub reuses: bool,
    pub skips_site: bool,
    /// Its idempotency key has an answer already.
    pub is_replay: bool,
    /// Its code had a link when the checks were made, so it was spared them and may not become a new link.
    pub was_taken: bool,
    pub ticket: Option<Ticket>,
}

impl Draft {
    pub fn new(policy: &Policy, actor: &Actor, fields: LinkFields, is_imported: bool) -> Result<Self> {
        let site = policy.site_for(actor, fields.site.as_deref())?;
        let alias = fields.custom_alias.as_deref().map(Code::parse).transpose();
        let alias = alias.map_err(|fault| Refusal::invalid("custom_alias", fault))?;
        let now = crate::store::now();
        let mut link = Link {
            id: 0,
            site: site.name.to_string(),
            generated: alias.is_none(),
            code: alias.unwrap_or_else(|| Code::trusted(String::new())),
            deleted: false,
            owner: actor.name.clone(),
            created_at: now,
            updated_at: now,
            long_url: Target::trusted(String::from("/")),
            options: Options::default(),
        };

        let settings = &policy.links;
        let usual_lifetime =
            settings.default_lifetime.or(settings.max_lifetime).filter(|_| fields.expires_at.is_none());
        let usual_lifetime = usual_lifetime.and_then(|lifetime| SignedDuration::try_from(lifetime).ok());
        let lifetime = fields.expires_in.map(|seconds| SignedDuration::from_secs(seconds.into())).or(usual_lifetime);
        link.options.expires_at = usual_lifetime.map(|lifetime| now + lifetime);
        fields.apply(&mut link, settings, now)?;
        if fields.long_url.is_none() {
            return Err(Refusal::invalid("long_url", "is required"));
        }
        actor.require_control(site, &link)?;
        policy.require_allowed_targets(None, &link)?;

        Ok(Self {
            fingerprint: fingerprint(&link, lifetime),
            // Without it, a second run of an import would make every row without a code again.
            reuses: fields.reuse.unwrap_or(settings.reuse || is_imported),
            skips_site: fields.overrides_site(actor)?,
            link,
            fields: Arc::new(fields),
            is_replay: false,
            was_taken: false,
            lifetime,
            ticket: None,
        })
    }

    /// For a code that has a link already.
    pub fn as_patch(&self) -> Operation {
        Operation::Patch(self.fields.clone())
    }

    /// Whether an existing link is the one that this draft asks for.
    pub fn is_met_by(&self, stored: &crate::store::Stored, now: jiff::Timestamp) -> bool {
        let (wanted, found) = (&self.link, &stored.link);
        self.fingerprint != 0
            && stored.fingerprint == self.fingerprint
            && found.is_live(now)
            && (&found.site, &found.owner, &found.long_url) == (&wanted.site, &wanted.owner, &wanted.long_url)
    }
}

//! A new link, with every check made that needs no store.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{Past, Ticket};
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
    /// Of an imported link.
    pub past: Option<Past>,
}

impl Draft {
    pub fn new(policy: &Policy, actor: &Actor, mut fields: LinkFields, past: Option<Past>) -> Result<Self> {
        past.iter().try_for_each(|past| past.lend_password(&mut fields))?;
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
        past.iter().try_for_each(|past| past.settle(actor, &mut link))?;
        policy.require_allowed_targets(None, &link)?;
        let fingerprint = fingerprint(&link, lifetime);
        if past.is_some() && link.generated && (fingerprint == 0 || !link.is_live(now)) {
            let cause =
                "is needed for a link that is disabled, expired or guarded, or a second run would make it again";
            return Err(Refusal::invalid("custom_alias", cause));
        }

        Ok(Self {
            fingerprint,
            // Without it, a second run of an import would make every row without a code again.
            reuses: fields.reuse.unwrap_or(settings.reuse || past.is_some()),
            skips_site: fields.overrides_site(actor)?,
            link,
            fields: Arc::new(fields),
            is_replay: false,
            was_taken: false,
            lifetime,
            ticket: None,
            past,
        })
    }

    /// For a code that has a link already.
    pub fn as_patch(&self, existing: &Link) -> Operation {
        let mut fields = self.fields.clone();
        // A second code may be in print, so a file that lacks it does not take it away.
        if fields.aliases.is_some() && !existing.options.aliases.is_empty() {
            let held = &existing.options.aliases;
            let added = self.link.options.aliases.iter().filter(|code| !held.contains(code));
            Arc::make_mut(&mut fields).aliases = Some(Some(held.iter().chain(added).map(Code::to_string).collect()));
        }
        if self.past.as_ref().is_some_and(Past::lacks_password) && existing.options.password_hash.is_none() {
            Arc::make_mut(&mut fields).disabled = Some(Some(true));
        }
        Operation::Patch(fields)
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

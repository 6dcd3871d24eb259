//! Changing and deleting a link.

use std::sync::Arc;

use async_trait::async_trait;

use super::pages::{self, Claim};
use super::{Actor, Effect, Kind, LinkFields, LinkView, Manager, Policy, Refusal, Result, fingerprint, loops, view};
use crate::link::{Code, Key, Link};
use crate::store::{self, Ledger, Stored, Write};

impl Manager {
    /// `if_match` is the value of an `If-Match` header.
    pub async fn edit(
        &self,
        actor: &Actor,
        site: Option<&str>,
        code: &str,
        fields: LinkFields,
        if_match: Option<&str>,
    ) -> Result<LinkView> {
        actor.require_writer()?;
        let policy = self.policy.load_full();
        let site = policy.site(site.or(fields.site.as_deref()))?;
        let before = self.existing(site, code).await?;
        let link = revised(&policy, actor, &before.link, &fields)?;
        require_match(if_match, &before)?;
        if fields.reuse.is_some() {
            return Err(Refusal::invalid("reuse", "applies only to a new link"));
        }
        if !fields.overrides_site(actor)? && !link.generated && pages::is_guarded(&policy, site) {
            self.check_claims(&policy, vec![Claim { site, link: &link, before: Some(&before.link) }])
                .await
                .remove(0)?;
        }
        let edited = self.write(Change::new(&policy, actor, &link, if_match, Some(fields))).await??;
        self.view(site, edited).await
    }

    /// The code stays taken, and visits to it go to the site.
    pub async fn delete(&self, actor: &Actor, site: Option<&str>, code: &str, if_match: Option<&str>) -> Result<()> {
        actor.require_writer()?;
        let policy = self.policy.load_full();
        let before = self.existing(policy.site(site)?, code).await?;
        self.write(Change::new(&policy, actor, &before.link, if_match, None)).await?.map(drop)
    }
}

/// A link with the fields applied, if the actor may make it so.
pub(super) fn revised(policy: &Policy, actor: &Actor, before: &Link, fields: &LinkFields) -> Result<Link> {
    let site = policy.site(Some(&before.site))?;
    actor.require_control(site, before)?;
    if fields.custom_alias.as_deref().is_some_and(|alias| Code::parse(alias).as_ref() != Ok(&before.code)) {
        return Err(Refusal::invalid("custom_alias", "never changes; make another link"));
    }
    if fields.site.as_ref().is_some_and(|site| *site != before.site) {
        return Err(Refusal::invalid("site", "never changes; make another link"));
    }
    let mut link = before.clone();
    fields.apply(&mut link, &policy.links, store::now())?;
    actor.require_control(site, &link)?;
    Ok(link)
}

pub(super) async fn revise(
    ledger: &mut Ledger,
    policy: &Policy,
    actor: &Actor,
    before: Stored,
    fields: &LinkFields,
) -> store::Result<Result<(Effect, Stored)>> {
    let mut link = match revised(policy, actor, &before.link, fields) {
        Ok(link) if link == before.link => return Ok(Ok((Effect::Unchanged, before))),
        Ok(link) => link,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let leads = |link: &Link| (link.long_url.clone(), link.options.expired_url.clone(), link.options.prefix);
    // A link that a deletion or a new host name has put in a loop can still be turned off.
    if leads(&link) != leads(&before.link)
        && let Some(refusal) = loops::find(ledger, &policy.sites, &link).await?
    {
        return Ok(Err(refusal));
    }
    link.updated_at = ledger.now();
    let fingerprint = fingerprint(&link, None);
    Ok(Ok((Effect::Updated, ledger.put(link, fingerprint, &actor.name).await?)))
}

fn require_match(if_match: Option<&str>, stored: &Stored) -> Result<()> {
    let current = view::etag(stored.stamp);
    if if_match.is_none_or(|tags| tags.split(',').map(str::trim).any(|tag| tag == "*" || tag == current)) {
        return Ok(());
    }
    Err(Refusal::new(Kind::PreconditionFailed, "the link has changed since it was read; read it again"))
}

/// Applied to the link as it is in the transaction, so that two edits of different fields both hold.
struct Change {
    policy: Arc<Policy>,
    actor: Actor,
    key: Key,
    code: Code,
    if_match: Option<String>,
    /// `None` deletes.
    fields: Option<LinkFields>,
}

impl Change {
    fn new(
        policy: &Arc<Policy>,
        actor: &Actor,
        link: &Link,
        if_match: Option<&str>,
        fields: Option<LinkFields>,
    ) -> Self {
        let (policy, actor, if_match) = (policy.clone(), actor.clone(), if_match.map(str::to_owned));
        Self { policy, actor, key: link.key(), code: link.code.clone(), if_match, fields }
    }

    fn allowed(&self, current: Option<&Stored>) -> Result<Stored> {
        let current =
            current.filter(|stored| !stored.link.deleted).ok_or_else(|| Refusal::no_link(self.code.as_str()))?;
        self.actor.require_control(self.policy.site(Some(&current.link.site))?, &current.link)?;
        require_match(self.if_match.as_deref(), current)?;
        Ok(current.clone())
    }
}

#[async_trait]
impl Write for Change {
    type Output = Result<Stored>;

    fn rows(&self) -> usize {
        1
    }

    fn prepare(&mut self, ledger: &mut Ledger) {
        ledger.want_links(self.key.clone());
    }

    async fn apply(&mut self, ledger: &mut Ledger) -> store::Result<Self::Output> {
        Ok(match (self.allowed(ledger.link(&self.key, &self.code).await?), &self.fields) {
            (Err(refusal), _) => Err(refusal),
            (Ok(before), Some(fields)) => {
                revise(ledger, &self.policy, &self.actor, before, fields).await?.map(|(_, stored)| stored)
            }
            (Ok(before), None) => {
                let tombstone = Link { deleted: true, updated_at: ledger.now(), ..before.link };
                Ok(ledger.put(tombstone, 0, &self.actor.name).await?)
            }
        })
    }
}

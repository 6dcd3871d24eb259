//! Changing, deleting and restoring links, one or many.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use serde::Deserialize;

use super::pages::{Claim, paths_of_all_codes};
use super::save::{self, save};
use super::{Actor, Effect, Kind, LinkFields, LinkView, MAX_BULK, Manager, Policy, Refusal, Result, fingerprint, view};
use crate::link::{Code, Key, Link, Options};
use crate::store::{self, Ledger, Stored, Write};

/// Enough to fill a commit well, and few enough that other writes get their turn.
const BULK_CHANGES_AT_A_TIME: usize = 64;

#[derive(Clone)]
pub enum Change {
    Edit(Arc<LinkFields>),
    /// Of a second code, only that code.
    Delete,
    /// Undeletes the link and the code that names it, and with a revision also goes back to that.
    Restore {
        revision: Option<i64>,
        override_site: bool,
    },
}

impl Change {
    /// With its `expired_url`, a link that is off would go on redirecting, to wherever its owner likes.
    pub(super) fn take_down() -> Self {
        Self::Edit(LinkFields { disabled: Some(Some(true)), expired_url: Some(None), ..LinkFields::default() }.into())
    }
}

/// The same change for many links.
#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BulkChange {
    pub codes: Vec<String>,
    pub action: BulkAction,
    /// For `edit`: a merge patch, such as `{"disabled": true}` or `{"add_tags": ["spring"]}`.
    pub fields: Option<LinkFields>,
}

#[derive(Clone, Copy, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum BulkAction {
    Edit,
    Delete,
    Restore,
}

/// A change, with what had to be read before its transaction.
#[derive(Clone)]
pub(super) enum Operation {
    Patch(Arc<LinkFields>),
    DropAlias(Code),
    Delete,
    Restore {
        /// Without it, the state that it was deleted in.
        earlier: Option<Box<Link>>,
        /// The second code by which it was named, which may have been deleted by itself.
        alias: Option<Code>,
    },
}

impl Manager {
    /// `if_match` is the value of an `If-Match` header. Gives the link as it is afterwards.
    pub async fn change(
        &self,
        actor: &Actor,
        site: Option<&str>,
        code: &str,
        change: Change,
        if_match: Option<&str>,
    ) -> Result<LinkView> {
        let policy = self.policy.load_full();
        let changed = self
            .change_one(&policy, actor, site, code, self.with_password_hash(actor, change).await?, if_match)
            .await?;
        Ok(self.views(&policy, vec![changed]).await?.remove(0))
    }

    /// A result for each code, in order. Each link is changed, or refused, by itself.
    pub async fn change_many(
        &self,
        actor: &Actor,
        site: Option<&str>,
        bulk: BulkChange,
    ) -> Result<Vec<Result<LinkView>>> {
        let policy = self.policy.load_full();
        let has_pages =
            policy.site_for(actor, site.or(bulk.fields.as_ref().and_then(|it| it.site.as_deref())))?.has_pages();
        if bulk.codes.len() > MAX_BULK {
            return Err(Refusal::new(Kind::TooLarge, format_args!("a request may name at most {MAX_BULK} codes")));
        }
        let change = match (bulk.action, bulk.fields) {
            (BulkAction::Edit, Some(fields)) => Change::Edit(Arc::new(fields)),
            (BulkAction::Delete, None) => Change::Delete,
            (BulkAction::Restore, None) => Change::Restore { revision: None, override_site: false },
            _ => return Err(Refusal::invalid("fields", "go with the action `edit`, and with no other")),
        };
        let change = self.with_password_hash(actor, change).await?;
        // Where the site may be asked about each link, it must not be asked about many at once.
        let may_ask_site = matches!(&change, Change::Restore { .. })
            || matches!(&change, Change::Edit(fields) if fields.may_take_paths());
        let at_a_time = if may_ask_site && has_pages { super::pages::LINKS_AT_A_TIME } else { BULK_CHANGES_AT_A_TIME };
        let changes: Vec<_> =
            bulk.codes.iter().map(|code| self.change_one(&policy, actor, site, code, change.clone(), None)).collect();
        let (mut changes, mut results) = (stream::iter(changes).buffered(at_a_time), Vec::new());
        while let Some(result) = changes.next().await {
            let outage =
                result.as_ref().err().filter(|refusal: &&Refusal| refusal.kind == Kind::StoreUnavailable).cloned();
            results.push(result);
            // Each of the rest would wait out the same timeout.
            if let Some(outage) = outage {
                results.resize(bulk.codes.len(), Err(outage));
                break;
            }
        }
        self.views_of_results(&policy, results).await
    }

    async fn with_password_hash(&self, actor: &Actor, change: Change) -> Result<Change> {
        actor.require_writer()?;
        Ok(match change {
            Change::Edit(fields) => Change::Edit(Arc::new(Arc::unwrap_or_clone(fields).with_password_hash().await?)),
            other => other,
        })
    }

    async fn change_one(
        &self,
        policy: &Arc<Policy>,
        actor: &Actor,
        site: Option<&str>,
        code: &str,
        change: Change,
        if_match: Option<&str>,
    ) -> Result<Stored> {
        let named_in_fields = if let Change::Edit(fields) = &change { fields.site.as_deref() } else { None };
        let site = policy.site_for(actor, site.or(named_in_fields))?;
        let (before, alias) = self.named(site, code, matches!(change, Change::Restore { .. })).await?;
        actor.require_control(site, &before.link)?;
        let (operation, overrides_site) = match change {
            Change::Edit(fields) if fields.reuse.is_some() => {
                return Err(Refusal::invalid("reuse", "applies only to a new link"));
            }
            Change::Edit(fields) => (Operation::Patch(fields.clone()), fields.override_site == Some(true)),
            Change::Delete => (alias.map_or(Operation::Delete, Operation::DropAlias), false),
            Change::Restore { revision, override_site } => {
                let earlier = match revision {
                    Some(revision) => Some(Box::new(self.state_at(&before.link, revision).await?)),
                    None => None,
                };
                (Operation::Restore { earlier, alias }, override_site)
            }
        };
        let link = revised(policy, actor, &before.link, &operation)?;
        require_match(if_match, &before)?;
        if overrides_site {
            actor.require_admin("use override_site")?;
        }
        let claim = Claim {
            site,
            link: &link,
            before: Some(&before.link).filter(|before| !before.deleted),
            skips_site: overrides_site,
            is_rehearsed: false,
        };
        if !link.deleted {
            self.check_claims(policy, actor, vec![claim]).await.remove(0)?;
        }
        let (policy, actor, if_match) = (policy.clone(), actor.clone(), if_match.map(str::to_owned));
        self.write(Revise { policy, actor, expected: link, if_match, operation }).await?
    }
}

/// A link after an operation, if the actor may make it so.
pub(super) fn revised(policy: &Policy, actor: &Actor, before: &Link, operation: &Operation) -> Result<Link> {
    let site = policy.site(Some(&before.site))?;
    actor.require_control(site, before)?;
    let mut link = before.clone();
    match operation {
        Operation::Patch(fields) => {
            if fields.custom_alias.as_deref().is_some_and(|alias| Code::parse(alias).as_ref() != Ok(&before.code)) {
                return Err(Refusal::invalid("custom_alias", "never changes; add a second code with `aliases`"));
            }
            if fields.site.as_ref().is_some_and(|site| *site != before.site) {
                return Err(Refusal::invalid("site", "never changes; make another link"));
            }
            fields.apply(&mut link, &policy.links, store::now())?;
        }
        Operation::DropAlias(code) => link.options.aliases.retain(|alias| alias != code),
        Operation::Delete => link.deleted = true,
        Operation::Restore { earlier, alias } => {
            let earlier = earlier.as_deref().unwrap_or(before);
            // Second codes may be in print, so going back keeps those of today.
            link.options = Options { aliases: link.options.aliases, ..earlier.options.clone() };
            link.options.aliases.extend(alias.clone().filter(|alias| !before.options.aliases.contains(alias)));
            (link.long_url, link.deleted) = (earlier.long_url.clone(), false);
            super::fields::check_restored(&link, &policy.links)?;
        }
    }
    // An import sends the whole link, and says nothing by repeating that it is disabled.
    let asks = matches!(operation, Operation::Patch(it) if it.disabled == Some(Some(true)) && it.long_url.is_none());
    let takes_down = (asks || !before.options.disabled) && actor.name != link.owner;
    link.options.is_held = link.options.disabled && (before.options.is_held || takes_down);
    actor.require_control(site, &link)?;
    policy.require_allowed_targets(Some(before), &link).map(|()| link)
}

pub(super) async fn revise(
    ledger: &mut Ledger,
    policy: &Policy,
    actor: &Actor,
    before: Stored,
    operation: &Operation,
) -> store::Result<Result<(Effect, Stored)>> {
    let mut link = match revised(policy, actor, &before.link, operation) {
        Ok(link) if link == before.link => return Ok(Ok((Effect::Unchanged, before))),
        Ok(link) => link,
        Err(refusal) => return Ok(Err(refusal)),
    };
    // A second code that someone has taken since the deletion must not keep the link from coming back.
    for copy in before.link.faces().skip(1).filter(|_| before.link.deleted).collect::<Vec<_>>() {
        if save::require_free(actor, ledger.links_at(&copy.key()).await?, &copy).is_err() {
            link.options.aliases.retain(|alias| *alias != copy.code);
        }
    }
    link.updated_at = ledger.now();
    let fingerprint = fingerprint(&link, None);
    Ok(save(ledger, policy, actor, Some(&before.link), link, fingerprint)
        .await?
        .map(|stored| (Effect::Updated, stored)))
}

fn require_match(if_match: Option<&str>, stored: &Stored) -> Result<()> {
    let current = view::etag(stored.stamp);
    if if_match.is_none_or(|tags| tags.split(',').map(str::trim).any(|tag| tag == "*" || tag == current)) {
        return Ok(());
    }
    Err(changed_meanwhile())
}

fn changed_meanwhile() -> Refusal {
    Refusal::new(Kind::PreconditionFailed, "the link has changed since it was read; read it again")
}

/// Applied to the link as it is in the transaction, so that two edits of different fields both hold.
struct Revise {
    policy: Arc<Policy>,
    actor: Actor,
    /// What it will be, if nothing else has changed it.
    expected: Link,
    if_match: Option<String>,
    operation: Operation,
}

impl Revise {
    /// Two edits that each leave a path to the site can take it together, and the site was asked about neither.
    fn require_no_unchecked_path(&self, current: &Link) -> Result<()> {
        let (site, link) =
            (self.policy.site(Some(&current.site))?, revised(&self.policy, &self.actor, current, &self.operation)?);
        let checked = &paths_of_all_codes(site, &self.expected) | &paths_of_all_codes(site, current);
        if paths_of_all_codes(site, &link).is_subset(&checked) { Ok(()) } else { Err(changed_meanwhile()) }
    }
}

#[async_trait]
impl Write for Revise {
    type Output = Result<Stored>;

    fn rows(&self) -> usize {
        1 + self.expected.options.aliases.len()
    }

    fn prepare(&mut self, ledger: &mut Ledger) {
        save::prepare(ledger, &self.policy, &self.expected);
    }

    async fn apply(&mut self, ledger: &mut Ledger) -> store::Result<Self::Output> {
        let Link { id, site, code, .. } = &self.expected;
        let is_there = |stored: &&Stored| {
            stored.link.id == *id && (!stored.link.deleted || matches!(self.operation, Operation::Restore { .. }))
        };
        let current = ledger.link(&Key::new(site, code.as_str()), code).await?.filter(is_there).cloned();
        match current
            .ok_or_else(|| Refusal::no_link(code.as_str()))
            .and_then(|current| require_match(self.if_match.as_deref(), &current).map(|()| current))
            .and_then(|current| self.require_no_unchecked_path(&current.link).map(|()| current))
        {
            Ok(before) => {
                Ok(revise(ledger, &self.policy, &self.actor, before, &self.operation).await?.map(|(_, stored)| stored))
            }
            Err(refusal) => Ok(Err(refusal)),
        }
    }
}

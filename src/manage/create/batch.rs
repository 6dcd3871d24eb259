//! The transaction that turns drafts into links.

use std::sync::Arc;

use async_trait::async_trait;

use super::draft::Draft;
use super::{Effect, Made, OnConflict};
use crate::link::Link;
use crate::manage::save::{self, save};
use crate::manage::{Actor, Kind, Policy, Refusal, Result, codes, edit, pages};
use crate::store::{self, Ledger, Stored, Write};

pub struct Batch {
    pub policy: Arc<Policy>,
    pub actor: Actor,
    pub drafts: Vec<Result<Draft>>,
    /// Set for an import, to which a link that is there already is no conflict.
    pub on_conflict: Option<OnConflict>,
}

#[async_trait]
impl Write for Batch {
    type Output = Vec<Result<Made>>;

    fn rows(&self) -> usize {
        self.drafts.len()
    }

    fn prepare(&mut self, ledger: &mut Ledger) {
        for draft in self.drafts.iter_mut().flatten() {
            if draft.link.generated {
                draft.link.code = codes::generate(&self.policy.codes, ledger, 0);
                if draft.reuses {
                    ledger.want_reusable(draft.fingerprint);
                }
            }
            if let Some(ticket) = &draft.ticket {
                ledger.want_receipt(&ticket.name);
            }
            save::prepare(ledger, &self.policy, &draft.link);
        }
    }

    async fn apply(&mut self, ledger: &mut Ledger) -> store::Result<Self::Output> {
        let mut results = Vec::with_capacity(self.drafts.len());
        for draft in std::mem::take(&mut self.drafts) {
            results.push(match draft {
                Ok(draft) => self.make_once(ledger, draft).await?,
                Err(refusal) => Err(refusal),
            });
        }
        Ok(results)
    }
}

impl Batch {
    async fn make_once(&self, ledger: &mut Ledger, mut draft: Draft) -> store::Result<Result<Made>> {
        let Some(ticket) = draft.ticket.take() else { return self.make(ledger, draft).await };
        if let Some(receipt) = ledger.receipt(&ticket.name) {
            return Ok(ticket.replay(receipt));
        }
        let made = self.make(ledger, draft).await?;
        if let Ok(made) = &made {
            ledger.put_receipt(&ticket.name, ticket.receipt(made.clone()));
        }
        Ok(made)
    }

    async fn make(&self, ledger: &mut Ledger, mut draft: Draft) -> store::Result<Result<Made>> {
        let now = ledger.now();
        if draft.link.generated {
            if let Some(same) =
                ledger.reusable(draft.fingerprint).filter(|same| draft.reuses && draft.is_met_by(same, now))
            {
                return Ok(Ok((Effect::Unchanged, same.clone())));
            }
            self.find_free_code(ledger, &mut draft.link).await?;
        } else {
            let siblings = ledger.links_at(&draft.link.key()).await?;
            let is_in_the_way = |other: &Link| other.code == draft.link.code && (!other.deleted || draft.link.deleted);
            if let Some(existing) = siblings.iter().find(|stored| is_in_the_way(&stored.link)) {
                let existing = existing.clone();
                return self.meet(ledger, &draft, existing).await;
            }
            if draft.was_taken {
                let cause = format_args!("`{}` was taken until a moment ago; try again", draft.link.code);
                return Ok(Err(Refusal::of_field(Kind::CodeTaken, "custom_alias", cause)));
            }
        }

        let mut link = draft.link;
        (link.id, link.created_at, link.updated_at) = (ledger.new_link_id(), now, now);
        link.options.expires_at = draft.lifetime.map(|lifetime| now + lifetime).or(link.options.expires_at);
        draft.past.iter().for_each(|past| past.backdate(&self.actor, &mut link));
        let saved = save(ledger, &self.policy, &self.actor, None, link, draft.fingerprint).await?;
        if let (Ok(stored), Some(past)) = (&saved, &draft.past) {
            ledger.put_counts(stored.link.id, past.clicks, past.uses);
        }
        Ok(saved.map(|stored| (Effect::Created, stored)))
    }

    /// A generated code is never one that was issued before, nor a spelling of someone's custom code.
    async fn find_free_code(&self, ledger: &mut Ledger, link: &mut Link) -> store::Result<()> {
        let mut attempts = 0;
        let site = self.policy.sites.named(&link.site).filter(|_| !self.policy.links.reserved.is_empty());
        while site.is_some_and(|site| pages::reserved_by(&self.policy, site, link).is_some())
            || ledger
                .links_at(&link.key())
                .await?
                .iter()
                .any(|other| !other.link.generated || other.link.code == link.code)
            || link.options.aliases.contains(&link.code)
        {
            attempts += 1;
            link.code = codes::generate(&self.policy.codes, ledger, attempts);
        }
        Ok(())
    }

    /// The draft's code belongs to a link that is not deleted, or the draft is itself a deleted link.
    async fn meet(&self, ledger: &mut Ledger, draft: &Draft, existing: Stored) -> store::Result<Result<Made>> {
        let is_as_asked = match self.on_conflict {
            _ if draft.link.deleted => existing.link.deleted,
            // A second code is changed only through its link.
            _ if existing.link.options.copy_of.is_some() => {
                self.on_conflict.is_some()
                    && existing.link.long_url == draft.link.long_url
                    && self.actor.require_sight(&existing.link).is_ok()
            }
            Some(OnConflict::Update) => {
                let patch = draft.as_patch(&existing.link);
                return edit::revise(ledger, &self.policy, &self.actor, existing, &patch).await;
            }
            Some(OnConflict::Refuse) => {
                edit::revised(&self.policy, &self.actor, &existing.link, &draft.as_patch(&existing.link))
                    .is_ok_and(|link| link == existing.link)
            }
            None => draft.reuses && draft.is_met_by(&existing, ledger.now()),
        };
        if is_as_asked {
            return Ok(Ok((Effect::Unchanged, existing)));
        }
        let hint = if self.on_conflict.is_some() && !draft.link.deleted {
            " by a different link; --on-conflict update replaces it"
        } else {
            ""
        };
        Ok(Err(Refusal::of_field(
            Kind::CodeTaken,
            "custom_alias",
            format_args!("`{}` is taken{hint}", draft.link.code),
        )))
    }
}

//! Making links: one, many, or the rows of an import.

mod batch;
mod draft;
mod past;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::pages::{self, Claim};
use super::{Actor, Kind, LinkFields, LinkView, MAX_ROWS_PER_COMMIT, Manager, Policy, Refusal, Result, Role, edit};
use crate::link::Link;
use crate::store::{StoreError, Stored, Stretch};
use batch::Batch;
use draft::Draft;
pub use past::{ImportedLink, Past};

pub const MAX_BULK: usize = 10_000;
/// Each takes some 30 ms to hash.
const MAX_BULK_PASSWORDS: usize = 500;
const MAX_IDEMPOTENCY_KEY_BYTES: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    Created,
    Updated,
    /// The link was there already.
    Unchanged,
}

/// What an import does with a code that leads elsewhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum OnConflict {
    #[default]
    Refuse,
    Update,
}

#[derive(Clone, Copy)]
pub struct ImportMode<'a> {
    pub on_conflict: OnConflict,
    pub is_dry_run: bool,
    /// For a process that serves no visitors.
    pub stretch: Option<&'a Stretch>,
}

type Made = (Effect, Stored);

/// A request that carried an idempotency key.
#[derive(Clone)]
struct Ticket {
    name: String,
    request_hash: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    request_hash: Vec<u8>,
    made: Made,
}

impl Ticket {
    fn new(actor: &Actor, key: &str, fields: &LinkFields) -> Result<Self> {
        if !(1..=MAX_IDEMPOTENCY_KEY_BYTES).contains(&key.len()) || key.chars().any(char::is_control) {
            return Err(Refusal::invalid(
                "Idempotency-Key",
                format_args!("must be 1 to {MAX_IDEMPOTENCY_KEY_BYTES} printable characters"),
            ));
        }
        let request = serde_json::to_vec(fields).expect("fields always serialise");
        Ok(Self { name: format!("{}\n{key}", actor.name), request_hash: Sha256::digest(request).to_vec() })
    }

    fn receipt(&self, made: Made) -> String {
        serde_json::to_string(&Receipt { request_hash: self.request_hash.clone(), made })
            .expect("links always serialise")
    }

    /// The first answer again, if this is the same request.
    fn replay(&self, receipt: &str) -> Result<Made> {
        let receipt: Receipt = serde_json::from_str(receipt).map_err(StoreError::damaged)?;
        if receipt.request_hash != self.request_hash {
            return Err(Refusal::of_field(
                Kind::IdempotencyConflict,
                "Idempotency-Key",
                "was used for a different request",
            ));
        }
        Ok(receipt.made)
    }
}

impl Manager {
    pub async fn shorten(
        &self,
        actor: &Actor,
        fields: LinkFields,
        idempotency_key: Option<&str>,
    ) -> Result<(Effect, LinkView)> {
        actor.require_writer()?;
        let policy = self.policy.load_full();
        let ticket = idempotency_key.map(|key| Ticket::new(actor, key, &fields)).transpose()?;
        let mut draft = Draft::new(&policy, actor, fields.with_password_hash().await?, None)?;
        // A replay must not depend on the site, which may have changed or be down.
        let receipt = match &ticket {
            Some(ticket) => self.store.receipt(&ticket.name).await?,
            _ => None,
        };
        draft.is_replay = receipt.is_some();
        draft.ticket = ticket;
        let made = self.make(&policy, actor, vec![Ok(draft)], None).await?;
        self.views_of_made(&policy, made).await?.remove(0)
    }

    /// A result for each item, in order. An item that is already a refusal stays one.
    pub async fn shorten_many(
        &self,
        actor: &Actor,
        items: Vec<Result<LinkFields>>,
    ) -> Result<Vec<Result<(Effect, LinkView)>>> {
        actor.require_writer()?;
        if items.len() > MAX_BULK {
            return Err(Refusal::new(Kind::TooLarge, format_args!("a request may hold at most {MAX_BULK} links")));
        }
        let policy = self.policy.load_full();
        if items.iter().flatten().filter(|fields| matches!(fields.password, Some(Some(_)))).count() > MAX_BULK_PASSWORDS
        {
            return Err(Refusal::new(
                Kind::TooLarge,
                format_args!("a request may hold at most {MAX_BULK_PASSWORDS} passwords"),
            ));
        }
        let mut hashed = Vec::with_capacity(items.len());
        for item in items {
            hashed.push(async { item?.with_password_hash().await }.await);
        }
        let (mut items, mut results) = (hashed.into_iter(), Vec::new());
        while items.len() > 0 {
            let drafts: Vec<_> =
                items.by_ref().take(MAX_ROWS_PER_COMMIT).map(|item| Draft::new(&policy, actor, item?, None)).collect();
            let count = drafts.len();
            match async { self.views_of_made(&policy, self.make(&policy, actor, drafts, None).await?).await }.await {
                Ok(views) => results.extend(views),
                Err(refusal) if results.is_empty() => return Err(refusal),
                // The links that were made must still be reported.
                Err(refusal) => results.extend((0..count + items.by_ref().count()).map(|_| Err(refusal.clone()))),
            }
        }
        Ok(results)
    }

    /// What every row of an import would be refused for, so that its file need not be read.
    pub fn require_import(&self, actor: &Actor, site: Option<&str>, overrides_site: bool) -> Result<()> {
        actor.require_writer()?;
        LinkFields { override_site: Some(overrides_site), ..LinkFields::default() }.overrides_site(actor)?;
        self.policy.load().site_for(actor, site).map(drop)
    }

    pub fn most_rows_per_import(&self) -> usize {
        self.store.most_rows_per_import()
    }

    pub async fn rest_between_imports(&self) {
        self.store.rest_between_imports().await;
    }

    /// Up to [`Self::most_rows_per_import`] rows, in one transaction. Gives each row's effect and short URL.
    pub async fn import(
        &self,
        actor: &Actor,
        rows: Vec<ImportedLink>,
        mode: ImportMode<'_>,
    ) -> Result<Vec<Result<(Effect, String)>>> {
        actor.require_writer()?;
        let policy = self.policy.load_full();
        let drafts = rows.into_iter().map(|row| Draft::new(&policy, actor, row.fields, Some(row.past))).collect();
        let with_url =
            |(effect, stored): Made| Ok((effect, policy.site(Some(&stored.link.site))?.short_url(&stored.link.code)));
        Ok(self.make(&policy, actor, drafts, Some(mode)).await?.into_iter().map(|made| with_url(made?)).collect())
    }

    async fn make(
        &self,
        policy: &std::sync::Arc<Policy>,
        actor: &Actor,
        mut drafts: Vec<Result<Draft>>,
        import: Option<ImportMode<'_>>,
    ) -> Result<Vec<Result<Made>>> {
        let on_conflict = import.map(|mode| mode.on_conflict);
        self.check_drafts(policy, actor, &mut drafts, import).await?;
        if drafts.iter().all(Result::is_err) {
            return Ok(drafts.into_iter().filter_map(Result::err).map(Err).collect());
        }
        let batch = Batch { policy: policy.clone(), actor: actor.clone(), drafts, on_conflict };
        match import {
            Some(ImportMode { is_dry_run: true, .. }) => Ok(self.store.rehearse(batch).await?),
            Some(ImportMode { stretch: Some(stretch), .. }) => Ok(self.store.write_in(stretch, batch).await?),
            _ => self.write(batch).await,
        }
    }

    async fn check_drafts(
        &self,
        policy: &Policy,
        actor: &Actor,
        drafts: &mut [Result<Draft>],
        import: Option<ImportMode<'_>>,
    ) -> Result<()> {
        let to_check: Vec<_> = (drafts.iter().enumerate())
            .filter_map(|(index, draft)| {
                let draft = draft.as_ref().ok().filter(|draft| !draft.is_replay && !draft.link.deleted)?;
                let site = policy.site(Some(&draft.link.site)).ok()?;
                let has_custom_code = !draft.link.generated || !draft.link.options.aliases.is_empty();
                let is_code_checked =
                    actor.role != Role::Admin || (pages::is_guarded(policy, site) && !draft.skips_site);
                (policy.reputation.is_some() || (has_custom_code && is_code_checked)).then_some((index, site, draft))
            })
            .collect();
        let keys: Vec<_> =
            to_check.iter().filter(|(.., draft)| !draft.link.generated).map(|(.., draft)| draft.link.key()).collect();
        let stored = if keys.is_empty() { Vec::new() } else { self.store.links_at(&keys).await? };
        let existing: HashMap<_, &Link> = stored
            .iter()
            .map(|stored| &stored.link)
            .filter(|link| !link.deleted)
            .map(|link| ((&link.site, link.code.as_str()), link))
            .collect();

        let (mut outcomes, mut taken) = (Vec::new(), Vec::new());
        for (index, site, draft) in to_check {
            let before = existing.get(&(&draft.link.site, draft.link.code.as_str())).copied();
            taken.extend(before.map(|_| index));
            let link = match before {
                None => Some(draft.link.clone()),
                Some(before) if import.is_some_and(|mode| mode.on_conflict == OnConflict::Update) => {
                    edit::revised(policy, actor, before, &draft.as_patch(before)).ok()
                }
                // It will be refused as taken, or found unchanged.
                Some(_) => None,
            };
            outcomes.extend(link.map(|link| (index, site, link, before, draft.skips_site)));
        }
        let is_rehearsed = import.is_some_and(|mode| mode.is_dry_run);
        let claims = outcomes
            .iter()
            .map(|&(_, site, ref link, before, skips_site)| Claim { site, link, before, skips_site, is_rehearsed })
            .collect();
        let verdicts = self.check_claims(policy, actor, claims).await;
        for (index, verdict) in outcomes.iter().map(|(index, ..)| *index).zip(verdicts) {
            if let Err(refusal) = verdict {
                drafts[index] = Err(refusal);
            }
        }
        for index in taken {
            drafts[index].iter_mut().for_each(|draft| draft.was_taken = true);
        }
        Ok(())
    }

    async fn views_of_made(&self, policy: &Policy, made: Vec<Result<Made>>) -> Result<Vec<Result<(Effect, LinkView)>>> {
        let older = made
            .iter()
            .flatten()
            .filter(|(effect, _)| *effect != Effect::Created)
            .map(|(_, stored)| stored.link.id)
            .collect();
        let effects: Vec<_> =
            made.iter().map(|made| made.as_ref().map_or(Effect::Unchanged, |(effect, _)| *effect)).collect();
        let views = self
            .views_reading(policy, made.into_iter().map(|made| made.map(|(_, stored)| stored)).collect(), older)
            .await?;
        Ok(effects.into_iter().zip(views).map(|(effect, view)| Ok((effect, view?))).collect())
    }
}

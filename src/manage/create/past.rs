//! What an imported link brings from where it was, and who may bring it.

use jiff::{SignedDuration, Timestamp};

use crate::link::Link;
use crate::manage::fields::one_line;
use crate::manage::{Actor, Counts, LinkFields, Refusal, Result, Role};
use crate::password;

/// The longest e-mail address.
const MAX_OWNER_CHARS: usize = 320;
/// A time without a zone can seem this far ahead.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_hours(24);

pub struct ImportedLink {
    pub fields: LinkFields,
    pub past: Past,
}

/// Only a new link takes its owner, dates and counts from here. One that exists keeps its own.
#[derive(Default)]
pub struct Past {
    pub owner: Option<String>,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub clicks: Counts,
    /// Redirects that count against `max_clicks`.
    pub uses: u64,
    pub is_generated: bool,
    pub is_deleted: bool,
    pub is_held: bool,
    pub has_password: bool,
    pub password_hash: Option<String>,
}

impl Past {
    /// Such a link arrives disabled, and never open.
    pub fn lacks_password(&self) -> bool {
        self.has_password && self.password_hash.is_none()
    }

    pub(super) fn lend_password(&self, fields: &mut LinkFields) -> Result<()> {
        let Some(hash) = &self.password_hash else { return Ok(()) };
        if !password::is_affordable(hash) {
            return Err(Refusal::invalid("password_hash", "is not one that Waypost made"));
        }
        (fields.password, fields.password_hash) = (Some(Some(String::new())), Some(hash.clone()));
        Ok(())
    }

    /// Checks what the actor may claim, and sets what is known before the transaction.
    pub(super) fn settle(&self, actor: &Actor, link: &mut Link) -> Result<()> {
        if let Some(owner) = self.owner.as_ref().filter(|owner| **owner != actor.name) {
            actor.require_admin("give a link another owner; `--column owner=` leaves the owners out")?;
            link.owner = one_line("owner", owner, MAX_OWNER_CHARS)?;
        }
        // `links.max_lifetime` counts from a link's creation.
        if self.created_at.is_some_and(|time| time > link.created_at + CLOCK_SLACK) {
            actor.require_admin("date a link in the future")?;
        }
        if self.is_deleted {
            actor.require_admin("import a deleted link")?;
        }
        link.deleted = self.is_deleted;
        link.options.disabled |= self.lacks_password();
        link.options.is_held = self.is_held && link.options.disabled;
        Ok(())
    }

    /// The last step before the link is saved.
    pub(super) fn backdate(&self, actor: &Actor, link: &mut Link) {
        let stored = |time: Timestamp| Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time);
        link.created_at = self.created_at.map_or(link.created_at, stored);
        link.updated_at = self.updated_at.map_or(link.created_at, stored);
        // A generated code is never asked whether it hides a page, so only an admin may call one so.
        link.generated |= self.is_generated && actor.role == Role::Admin;
    }
}

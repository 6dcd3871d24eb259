//! The one way that a link is written: with its second codes, and with every check that needs the transaction.

use super::{Actor, Kind, Policy, Refusal, Result, loops};
use crate::link::{Code, Key, Link};
use crate::store::{self, Ledger, Stored};

pub fn prepare(ledger: &mut Ledger, policy: &Policy, link: &Link) {
    link.faces().for_each(|face| ledger.want_links(face.key()));
    loops::prepare(ledger, &policy.sites, link);
}

/// `before` is the same link as it is in the store, if it is there.
pub async fn save(
    ledger: &mut Ledger,
    policy: &Policy,
    actor: &Actor,
    before: Option<&Link>,
    link: Link,
    fingerprint: i64,
) -> store::Result<Result<Stored>> {
    let before = before.filter(|before| !before.deleted);
    let held: &[Code] = before.map_or(&[], |before| &before.options.aliases);
    // A link that a deletion or a new host name has put in a loop can still be turned off.
    let leads_as_before = before
        .is_some_and(|before| before.targets().eq(link.targets()) && before.options.prefix == link.options.prefix);
    for face in link.faces().filter(|_| !link.deleted) {
        let is_held = if face.code == link.code { before.is_some() } else { held.contains(&face.code) };
        if !is_held
            && !face.generated
            && let Err(refusal) = require_free(actor, ledger.links_at(&face.key()).await?, &face)
        {
            return Ok(Err(refusal));
        }
        if !(is_held && leads_as_before)
            && let Some(refusal) = loops::find(ledger, &policy.sites, &face).await?
        {
            return Ok(Err(refusal));
        }
    }

    for dropped in held.iter().filter(|code| link.deleted || !link.options.aliases.contains(code)) {
        if let Some(copy) =
            ledger.link(&Key::new(&link.site, dropped.as_str()), dropped).await?.map(|copy| copy.link.clone())
        {
            ledger.put(Link { deleted: true, updated_at: link.updated_at, ..copy }, 0, &actor.name).await?;
        }
    }
    for copy in link.faces().skip(1).filter(|_| !link.deleted).map(std::borrow::Cow::into_owned).collect::<Vec<_>>() {
        let earlier = ledger
            .link(&copy.key(), &copy.code)
            .await?
            .filter(|earlier| !earlier.link.deleted)
            .map(|earlier| earlier.link.id);
        let id = earlier.unwrap_or_else(|| ledger.new_link_id());
        ledger.put(Link { id, ..copy }, 0, &actor.name).await?;
    }
    Ok(Ok(ledger.put(link, fingerprint, &actor.name).await?))
}

/// Someone else's deleted code may be in print, and one that folds alike would take their visitors' slips.
pub fn require_free(actor: &Actor, siblings: &[Stored], face: &Link) -> Result<()> {
    let field = if face.options.copy_of.is_some() { "aliases" } else { "custom_alias" };
    let refuse = |cause| Err(Refusal::of_field(Kind::CodeTaken, field, format_args!("`{}` {cause}", face.code)));
    let links = || siblings.iter().map(|stored| &stored.link);
    if links().any(|other| other.code == face.code && !other.deleted) {
        return refuse("is taken");
    }
    if !actor.is_admin() && links().any(|other| other.code == face.code && other.options.is_held) {
        return refuse("was taken down by an admin");
    }
    // A link that is being restored has had its place among its siblings.
    let original = |link: &Link| link.options.copy_of.as_ref().map_or(link.id, |(id, _)| *id);
    let is_restored = links().any(|other| other.code == face.code && original(other) == original(face));
    match links().find(|other| actor.require_sight(other).is_err()).filter(|_| !is_restored) {
        Some(other) if other.code == face.code => refuse("was someone else's; only an admin may take it"),
        Some(_) => refuse("is too like someone else's code; only an admin may take it"),
        None => Ok(()),
    }
}

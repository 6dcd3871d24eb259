//! The links that a row asks for.

mod dates;
mod places;
mod repeats;
mod survey;
mod values;

use std::num::NonZeroU32;
use std::sync::Arc;

use jiff::Timestamp;

pub use dates::DateOrder;
pub use places::{host_and_path, is_shortener};
pub use values::joined;

use super::columns::Field::{self, *};
use super::columns::Producer;
use super::read::List;
use super::row::{Row, quoted};
use super::{ImportError, ImportOptions};
use crate::link::{PATH_PLACEHOLDER, Sites, Status as Redirect};
use crate::manage::{Counts, ImportedLink, LinkFields, Past};
use dates::Calendar;
use places::Places;
use repeats::Repeats;
use values::State;

pub struct Meaning {
    places: Places,
    calendar: Calendar,
    repeats: Repeats,
    status: Option<Redirect>,
    overrides_site: bool,
    /// How many rows the file has.
    pub rows: u64,
    /// Those of its columns that hold something and are not kept.
    pub unknown_columns: Vec<String>,
}

pub struct Wish {
    /// One for each site that the row has a code on.
    pub links: Vec<ImportedLink>,
    /// An earlier row asks for the same.
    pub is_repeat: bool,
}

impl Meaning {
    /// Reads the whole file, for what no single row can tell.
    pub fn of(list: &mut List, sites: Arc<Sites>, options: &ImportOptions) -> Result<Self, ImportError> {
        let (mut places, mut calendar) = (Places::new(sites, options)?, Calendar::new(options)?);
        let found = survey::run(list)?;
        places.only_origin = found.origins.only();
        calendar.settle(found.dates)?;
        Ok(Self {
            places,
            calendar,
            repeats: found.suspects.into(),
            status: options.status,
            overrides_site: options.override_site,
            rows: found.rows,
            unknown_columns: found.unknown_columns,
        })
    }

    /// Rows must come in their order.
    pub fn wish(&mut self, row: &Row) -> Result<Wish, String> {
        row.fault.clone().map_or(Ok(()), Err)?;
        if read(row, IsPattern, values::flag)? == Some(true) {
            return Err("the source is a regular expression, and a code is a plain path".to_owned());
        }
        places::require_one_code(row)?;
        let (fields, addresses) = (self.fields(row)?, places::addresses(row));
        let mut links: Vec<ImportedLink> = Vec::with_capacity(1);
        for address in &addresses {
            let (site, code) = self.places.place(address)?;
            match links.iter_mut().find(|link| link.fields.site.as_deref() == Some(site)) {
                Some(link) => link.fields.aliases.get_or_insert_default().get_or_insert_default().extend(code),
                None => {
                    let fields = LinkFields { site: Some(site.to_owned()), custom_alias: code, ..fields.clone() };
                    let past = self.past(row)?;
                    let clicks = if links.is_empty() { past.clicks } else { Counts::default() };
                    links.push(ImportedLink { fields, past: Past { clicks, ..past } });
                }
            }
        }
        Ok(Wish { is_repeat: self.repeats.check(row, &addresses, &links)?, links })
    }

    fn fields(&self, row: &Row) -> Result<LinkFields, String> {
        let (producer, flag) = (row.columns.producer, |field| read(row, field, values::flag));
        let state = read(row, Status, values::state)?;
        let usual_status =
            matches!(producer, Producer::Cloudflare | Producer::Netlify).then_some(Redirect::MovedPermanently);
        let status = match read(row, HttpStatus, values::state)?.or(state) {
            Some(State::Redirect(status)) => Some(status),
            _ => self.status.or(usual_status),
        };
        let is_stated_off = state.filter(|state| !matches!(state, State::Redirect(_))).map(|state| state == State::Off);
        let disabled = [flag(Disabled)?, flag(Enabled)?.map(|is_on| !is_on), is_stated_off].into_iter().flatten().max();
        let mut tags = row.get(Tags).map(values::list);
        // An archived link is out of its owner's sight, and still redirects.
        if flag(Archived)? == Some(true) || state == Some(State::Archived) {
            tags.get_or_insert_default().push("archived".to_owned());
        }
        let most_clicks = read(row, MaxClicks, values::count::<u32>)?.and_then(NonZeroU32::new);
        let is_open = producer == Producer::Waypost && !has_password(row);

        let mut fields = LinkFields {
            long_url: Some(Some(row.target().to_owned())),
            title: stated(row, Title, row.get(Title).map(|title| title_of(title, producer))),
            tags: stated(row, Tags, tags),
            starts_at: stated(row, StartsAt, self.date(row, StartsAt)?),
            expires_at: stated(row, ExpiresAt, self.date(row, ExpiresAt)?),
            expired_url: stated(row, ExpiredUrl, row.get(ExpiredUrl).map(str::to_owned)),
            status: stated(row, Status, status),
            cache_seconds: stated(row, CacheSeconds, read(row, CacheSeconds, values::count)?),
            forward_query: stated(row, ForwardQuery, flag(ForwardQuery)?),
            prefix: stated(row, Prefix, flag(Prefix)?),
            disabled: stated(row, Disabled, disabled),
            max_clicks: stated(row, MaxClicks, most_clicks),
            rules: stated(row, Rules, read(row, Rules, values::json)?),
            variants: stated(row, Variants, read(row, Variants, values::json)?),
            password: is_open.then_some(None),
            is_anonymous: flag(Anonymous)? == Some(true),
            override_site: Some(self.overrides_site),
            ..LinkFields::default()
        };
        match producer {
            Producer::Cloudflare => as_cloudflare_does(row, &mut fields)?,
            Producer::Golink => as_golink_does(row, &mut fields)?,
            _ => {}
        }
        Ok(fields)
    }

    fn past(&self, row: &Row) -> Result<Past, String> {
        let count = |field| read(row, field, values::count).map(Option::unwrap_or_default);
        let clicks = Counts { people: count(Clicks)?, bots: count(Bots)? };
        // Elsewhere, a limit on clicks goes by their total.
        let uses = if row.get(MaxClicks).is_some() && row.columns.place(Uses).is_none() {
            clicks.people
        } else {
            count(Uses)?
        };
        Ok(Past {
            owner: row.get(Owner).map(str::to_owned),
            created_at: self.date(row, CreatedAt)?,
            updated_at: self.date(row, UpdatedAt)?,
            clicks,
            uses,
            is_generated: read(row, Generated, values::flag)? == Some(true),
            is_deleted: read(row, Deleted, values::flag)? == Some(true),
            is_held: read(row, Held, values::flag)? == Some(true),
            has_password: has_password(row),
            password_hash: row.get(PasswordHash).map(str::to_owned),
        })
    }

    fn date(&self, row: &Row, field: Field) -> Result<Option<Timestamp>, String> {
        read(row, field, |text| self.calendar.read(text)).map(Option::flatten)
    }
}

/// A cell that holds a value.
fn read<T, E: std::fmt::Display>(
    row: &Row,
    field: Field,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, String> {
    let fault = |text, cause| format!("{} under {} {cause}", quoted(text), row.name_of(field));
    row.get(field)
        .filter(|text| !values::is_nothing(text))
        .map(|text| parse(text).map_err(|cause| fault(text, cause)))
        .transpose()
}

/// An empty cell leaves an existing link's field alone, but in Waypost's own files it is the default.
fn stated<T>(row: &Row, field: Field, value: Option<T>) -> Option<Option<T>> {
    let is_exact = row.columns.producer == Producer::Waypost && row.columns.place(field).is_some();
    (value.is_some() || is_exact).then_some(value)
}

/// Whatever is not a plain no counts, be it a password or another product's hash of one.
fn has_password(row: &Row) -> bool {
    row.get(PasswordHash).is_some() || read(row, HasPassword, values::flag).map_or(true, |flag| flag == Some(true))
}

fn title_of(cell: &str, producer: Producer) -> String {
    // YOURLS keeps titles as HTML.
    let unescaped = (producer == Producer::Yourls).then(|| quick_xml::escape::unescape(cell).ok()).flatten();
    unescaped.as_deref().unwrap_or(cell).replace(char::is_control, " ")
}

fn as_cloudflare_does(row: &Row, fields: &mut LinkFields) -> Result<(), String> {
    let is_on = |field| read(row, field, values::flag).map(Option::unwrap_or_default);
    if is_on(Subdomains)? {
        return Err("the rule includes subdomains, and a site answers only for its own hosts".to_owned());
    }
    if is_on(Subpaths)? && !is_on(KeepsSuffix)? {
        return Err("the rule drops the rest of the paths that it matches, and a prefix link passes that on".to_owned());
    }
    (fields.prefix, fields.forward_query) = (Some(Some(is_on(Subpaths)?)), Some(Some(is_on(ForwardQuery)?)));
    Ok(())
}

/// Every go link passes on the rest of its path.
fn as_golink_does(row: &Row, fields: &mut LinkFields) -> Result<(), String> {
    let (path, query) = row.target().split_at(row.target().find('?').unwrap_or(row.target().len()));
    let target =
        path.replace("{{.Path}}", PATH_PLACEHOLDER) + &query.replace("{{QueryEscape .Path}}", PATH_PLACEHOLDER);
    if target.contains("{{") {
        return Err("the target is a Go template; write {path} where the rest of the path belongs".to_owned());
    }
    (fields.long_url, fields.prefix) = (Some(Some(target)), Some(Some(true)));
    Ok(())
}

//! What each column of a file holds, by its header.

use super::ImportError;
use super::row::quoted;

macro_rules! fields {
    ($($(#[$doc:meta])* $field:ident: $names:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Field { $($(#[$doc])* $field),* }

        /// Each field's headers, best first, without case or punctuation. Fields choose in this order, so
        /// `link` is the target where nothing better is, and otherwise the short URL.
        const NAMES: &[(Field, &str)] = &[$((Field::$field, $names)),*];
    };
}

fields! {
    Target: "long_url destinationurl destination dest targeturl target longlink long redirectto redirecturl redirect \
             tourl to newurl newpath new location originalurl originallink url link",
    Code: "code shortcode customalias slug customslug keyword slashtag address backhalf key alias",
    /// A short URL, a path or a code.
    Source: "short_url short shortlink bitlink shortenedurl sourceurl sourcepath source src redirectfrom fromurl from \
             oldurl oldpath old path link originalurl url",
    Aliases: "aliases customlink customlinks custombitlink custombitlinks customalias alias",
    Site: "site",
    Domain: "domain host hostname",
    Title: "title linktitle description",
    Tags: "tags tag labels",
    CreatedAt: "created_at datecreated created createdon createddate creationdate timestamp date",
    UpdatedAt: "updated_at updated lastedit modifiedat modified",
    StartsAt: "starts_at validsince validfrom",
    ExpiresAt: "expires_at expirein expires expiry expirydate expiration expirationdate validuntil",
    ExpiredUrl: "expired_url",
    Clicks: "click_count clicks totalclicks engagements totalengagements visits visitcount visitscount hits",
    Bots: "bot_count",
    MaxClicks: "max_clicks maxvisits",
    Uses: "uses",
    /// Either how a link redirects, or whether it does.
    Status: "status",
    HttpStatus: "status_code httpstatus httpcode redirectcode redirecttype",
    CacheSeconds: "cache_seconds",
    ForwardQuery: "forward_query preservequerystring",
    Prefix: "prefix",
    Disabled: "disabled banned",
    Enabled: "enabled active",
    Archived: "archived",
    Deleted: "deleted isdeleted",
    HasPassword: "has_password password",
    PasswordHash: "password_hash",
    Rules: "rules",
    Variants: "variants",
    Owner: "owner",
    Generated: "generated",
    Anonymous: "is_anonymous",
    Held: "is_held",
    IsPattern: "regex",
    Subdomains: "include_subdomains",
    Subpaths: "subpath_matching",
    KeepsSuffix: "preserve_path_suffix",
}

/// Waypost writes these itself, and they hold nothing of a link.
const OWN_NOTES: [&str; 4] = ["line", "fault", "newshorturl", "preview"];

impl Field {
    pub fn name(self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        NAMES[self as usize].1.split_ascii_whitespace()
    }

    fn named(text: &str) -> Option<Self> {
        let text = plain(text);
        NAMES.iter().map(|(field, _)| *field).find(|field| field.names().any(|name| is_named(&text, name)))
    }
}

/// The product that wrote a file, where that changes what its cells mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Producer {
    Unknown,
    /// Every cell is exact, and an empty one is the default.
    Waypost,
    Cloudflare,
    Netlify,
    Golink,
    Yourls,
}

pub struct Columns {
    pub producer: Producer,
    /// As in the file, or made up for one without a header.
    pub header: Vec<String>,
    places: [Option<usize>; NAMES.len()],
    /// The columns whose headers mean nothing here, and that the caller has not left out.
    pub unknown: Vec<usize>,
}

impl Columns {
    pub fn new(header: Vec<String>, mapping: &Mapping) -> Self {
        let names: Vec<String> = header.iter().map(|name| plain(name)).collect();
        let (mut places, mut free) = ([None; NAMES.len()], Vec::new());
        for (index, name) in names.iter().enumerate() {
            match mapping.of(index, name) {
                Some(Some(field)) => places[field as usize] = Some(index),
                None if !header[index].is_empty() && !OWN_NOTES.contains(&name.as_str()) => free.push(index),
                _ => {}
            }
        }
        for (place, (field, _)) in places.iter_mut().zip(NAMES).filter(|(place, _)| place.is_none()) {
            let found = field.names().find_map(|name| free.iter().position(|&index| is_named(&names[index], name)));
            *place = found.map(|position| free.remove(position));
        }
        let has = |name: &str| names.iter().any(|other| other == name);
        let producer = match () {
            () if has("forwardquery") && has("haspassword") && has("site") => Producer::Waypost,
            () if has("subpathmatching") || has("preservequerystring") => Producer::Cloudflare,
            () if has("short") && has("long") && has("lastedit") => Producer::Golink,
            () if has("keyword") && has("timestamp") || has("source") && has("hits") && names.len() == 3 => {
                Producer::Yourls
            }
            () => Producer::Unknown,
        };
        Self { producer, unknown: free, header, places }
    }

    /// For a file without a header. `None` is a column that holds nothing.
    pub fn of(fields: impl IntoIterator<Item = Option<Field>>, mapping: &Mapping) -> Self {
        Self::new(fields.into_iter().map(|field| field.map_or("", Field::name).to_owned()).collect(), mapping)
    }

    pub fn place(&self, field: Field) -> Option<usize> {
        self.places[field as usize]
    }

    pub fn known(&self) -> usize {
        self.places.iter().flatten().count()
    }

    pub fn has_codes(&self) -> bool {
        [Field::Code, Field::Source, Field::Aliases].iter().any(|&field| self.place(field).is_some())
    }

    /// Why rows under this header cannot be read without a guess.
    pub fn doubt(&self) -> Option<String> {
        let list = |names: &[String]| names.iter().take(20).map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
        let unknown: Vec<String> = self.unknown.iter().map(|&column| self.header[column].clone()).collect();
        let kept = || self.places.iter().flatten();
        let has_twin = |&&at: &&usize| {
            kept()
                .chain(&self.unknown)
                .any(|&other| other != at && self.header[other].eq_ignore_ascii_case(&self.header[at]))
        };
        if self.place(Field::Target).is_none() {
            Some(format!("none of {} names the target; say which does, with --column NAME=url", list(&self.header)))
        } else if let Some(twin) = kept().find(has_twin).map(|&at| &self.header[at]) {
            Some(format!("two columns are named {}; leave one out by its number, as in --column 3=", quoted(twin)))
        } else if !self.has_codes() && !self.unknown.is_empty() {
            Some(format!(
                "cannot tell whether the codes are in {}; say so with --column NAME=code, \
                 or have codes generated by leaving each out with --column NAME=",
                list(&unknown)
            ))
        } else {
            None
        }
    }
}

/// What the caller says that columns hold. `None` leaves one out.
#[derive(Default)]
pub struct Mapping(Vec<(String, Option<Field>)>);

impl Mapping {
    pub fn new(options: &[String]) -> Result<Self, ImportError> {
        let pair = |option: &String| match option.rsplit_once('=') {
            Some((column, "")) => Some((plain(column), None)),
            Some((column, field)) => Some((plain(column), Some(Field::named(field)?))),
            None => None,
        };
        let fault = |option| {
            let fields: Vec<&str> = NAMES.iter().map(|(field, _)| field.name()).collect();
            let cause = format!("{} is not COLUMN=FIELD with one of the fields {}", quoted(option), fields.join(", "));
            ImportError::option("column", cause)
        };
        options.iter().map(|option| pair(option).ok_or_else(|| fault(option))).collect::<Result<_, _>>().map(Self)
    }

    fn of(&self, index: usize, name: &str) -> Option<Option<Field>> {
        self.0.iter().find(|(column, _)| column == name || column.parse() == Ok(index + 1)).map(|(_, field)| *field)
    }

    pub fn by_name(&self) -> Self {
        Self(self.0.iter().filter(|(column, _)| column.parse::<u8>().is_err()).cloned().collect())
    }

    /// The columns, if the target's is given by its number.
    pub fn by_number(&self) -> Option<Columns> {
        let width = self.0.iter().filter_map(|(column, _)| column.parse::<u8>().ok()).max()?;
        let columns = Columns::of((0..width.into()).map(|index| self.of(index, "").flatten()), self);
        columns.place(Field::Target).map(|_| columns)
    }

    /// A name that is given here and is not among the headers: a slip that would lose a column.
    pub fn stray(&self, header: &[String]) -> Option<&str> {
        let is_there = |column: &str| column.parse::<u8>().is_ok() || header.iter().any(|name| plain(name) == column);
        self.0.iter().find(|(column, field)| field.is_some() && !is_there(column)).map(|(column, _)| column.as_str())
    }
}

/// `Date created (UTC) *` is `datecreated`.
fn plain(header: &str) -> String {
    let name = header.split(['(', '[']).next().unwrap_or_default();
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn is_named(plain: &str, name: &str) -> bool {
    plain.bytes().eq(name.bytes().filter(|&byte| byte != b'_'))
}

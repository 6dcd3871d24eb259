//! JSON: an object a line, or a document with a list of objects, read as a stream.

use std::cell::Cell;
use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::lines::{Decoded, Line, Lines};
use super::{MAX_COLUMNS, MAX_ROW_BYTES, Visit, too_large};
use crate::transfer::ImportError;
use crate::transfer::columns::{Columns, Field, Mapping, Producer};
use crate::transfer::row::{Form, Row};

/// The keys under which APIs give their lists.
const WRAPPERS: [&str; 8] = ["data", "items", "links", "redirects", "result", "results", "shortUrls", "urls"];

#[derive(Default)]
struct Object {
    keys: Vec<String>,
    values: Vec<Box<RawValue>>,
}

/// Makes rows of objects. Most have the keys of the one before, and share its columns.
struct Rows<'a> {
    mapping: &'a Mapping,
    columns: Arc<Columns>,
    doubt: Option<String>,
}

impl<'a> Rows<'a> {
    fn new(mapping: &'a Mapping) -> Self {
        Self { mapping, columns: Arc::new(Columns::new(Vec::new(), mapping)), doubt: None }
    }

    fn row(&mut self, line: u64, form: Form, text: Vec<u8>, object: Result<Object, String>) -> Row {
        let (cells, fault) = match object {
            Ok(Object { keys, values }) => {
                if keys != self.columns.header {
                    let mut columns = Columns::new(keys, self.mapping);
                    if ["Short", "Long"].iter().all(|key| columns.header.iter().any(|name| name == key)) {
                        columns.producer = Producer::Golink;
                    }
                    (self.doubt, self.columns) = (columns.doubt(), Arc::new(columns));
                }
                (values.iter().map(|value| cell(value.get())).collect(), self.doubt.clone())
            }
            Err(fault) => (Vec::new(), Some(fault)),
        };
        Row { line, columns: self.columns.clone(), cells, form, text, fault }
    }
}

/// A number keeps its spelling, so that the code `1E5` stays what it is.
fn cell(json: &str) -> String {
    match json {
        "null" => String::new(),
        _ if json.starts_with('"') => serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()),
        _ => json.to_owned(),
    }
}

pub fn is_start(line: &Line) -> bool {
    match line.bytes.trim_ascii() {
        [b'[', rest @ ..] => matches!(rest.trim_ascii(), [] | [b'{' | b']' | b'"', ..]),
        [b'{', rest @ ..] => matches!(rest.trim_ascii(), [] | [b'"' | b'}', ..]),
        _ => false,
    }
}

pub fn has_a_link_a_line(sample: &[Line], mapping: &Mapping) -> bool {
    let is_link = |object: Object| Columns::new(object.keys, mapping).place(Field::Target).is_some();
    sample.iter().all(|line| line.bytes.trim_ascii().starts_with(b"{"))
        && sample.iter().any(|line| object_of(line).is_ok_and(is_link))
        || sample.first().is_some_and(|line| object_of(line).is_ok_and(is_link))
}

fn object_of(line: &Line) -> Result<Object, String> {
    let mut reader = serde_json::Deserializer::from_str(line.text()?);
    let object = reader.deserialize_map(Object::default()).and_then(|object| reader.end().map(|()| object));
    object.map_err(|error| format!("the line is not one JSON object: {}", error.to_string().replace("line 1 ", "")))
}

pub fn each_line(lines: Lines<'_>, mapping: &Mapping, visit: Visit<'_>) -> Result<(), ImportError> {
    let mut rows = Rows::new(mapping);
    for line in lines.filter(|line| !line.as_ref().is_ok_and(Line::is_blank)) {
        let line = line?;
        let object = object_of(&line);
        visit(rows.row(line.number, Form::Line, line.bytes, object))?;
    }
    Ok(())
}

impl Object {
    fn add<'de, A: MapAccess<'de>>(&mut self, key: String, map: &mut A) -> Result<(), A::Error> {
        self.keys.push(key);
        self.values.push(map.next_value()?);
        if self.keys.len() > MAX_COLUMNS { Err(de::Error::custom(too_large())) } else { Ok(()) }
    }

    fn on_one_line(&self) -> Vec<u8> {
        let keys = self.keys.iter().map(|key| serde_json::Value::from(key.as_str()));
        let entries: Vec<String> = keys.zip(&self.values).map(|(key, value)| format!("{key}:{value}")).collect();
        format!("{{{}}}", entries.join(",")).replace(['\r', '\n'], "").into_bytes()
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key()? {
            self.add(key, &mut map)?;
        }
        Ok(self)
    }
}

/// Documents may follow each other, as the pages of an API do when they are saved to one file.
pub fn each_item(text: Decoded<'_>, mapping: &Mapping, visit: Visit<'_>) -> Result<(), ImportError> {
    let (line, room) = (Cell::new(1), Cell::new(MAX_ROW_BYTES));
    let mut reader = serde_json::Deserializer::from_reader(Metered { text, line: &line, room: &room });
    let mut walk =
        Walk { line: &line, room: &room, rows: Rows::new(mapping), items: 0, is_in_list: false, visit, stop: None };
    while reader.end().is_err() {
        if let Err(error) = reader.deserialize_any(&mut walk) {
            return Err(walk.stop.unwrap_or_else(|| match room.get() {
                0 => ImportError::too_large(format_args!("line {}: {}", line.get(), too_large())),
                _ => ImportError::layout(format_args!("the JSON cannot be read: {error}")),
            }));
        }
    }
    Ok(())
}

/// Counts lines, and fails once one object has used up its room.
struct Metered<'a> {
    text: Decoded<'a>,
    line: &'a Cell<u64>,
    room: &'a Cell<usize>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        self.line.update(|line| line + buffer[..count].iter().filter(|&&byte| byte == b'\n').count() as u64);
        self.room.update(|room| room.saturating_sub(count));
        if self.room.get() == 0 { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(count) }
    }
}

struct Walk<'a, 'v> {
    line: &'a Cell<u64>,
    room: &'a Cell<usize>,
    rows: Rows<'a>,
    items: u64,
    is_in_list: bool,
    visit: Visit<'v>,
    stop: Option<ImportError>,
}

impl<'de> DeserializeSeed<'de> for &mut Walk<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Walk<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a link as an object, or a list of them")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let was_in_list = std::mem::replace(&mut self.is_in_list, true);
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.is_in_list = was_in_list;
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (line, mut object, mut is_wrapper) = (self.line.get(), Object::default(), false);
        self.room.set(MAX_ROW_BYTES);
        while let Some(key) = map.next_key::<String>()? {
            if !self.is_in_list && WRAPPERS.contains(&key.as_str()) {
                is_wrapper = true;
                map.next_value_seed(&mut *self)?;
            } else {
                object.add(key, &mut map)?;
            }
        }
        if is_wrapper {
            return Ok(());
        }
        self.items += 1;
        let row = self.rows.row(line, Form::Item(self.items), object.on_one_line(), Ok(object));
        self.stop = (self.visit)(row).err();
        if self.stop.is_some() { Err(de::Error::custom("stopped")) } else { Ok(()) }
    }
}

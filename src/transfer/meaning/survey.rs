//! A first reading of the whole file, in memory that does not grow with it.

use super::dates::Evidence;
use super::places::{Origin, addresses, is_shortener};
use super::repeats::Suspects;
use crate::transfer::ImportError;
use crate::transfer::columns::Field;
use crate::transfer::read::{List, is_target, no_usable_row};
use crate::transfer::row::Row;

const MAX_UNKNOWN_COLUMNS: usize = 50;

pub struct Survey {
    pub rows: u64,
    pub origins: Origins,
    pub dates: Evidence,
    pub suspects: Suspects,
    pub unknown_columns: Vec<String>,
}

/// The first two that differ.
#[derive(Default)]
pub struct Origins(Vec<Origin>);

impl Origins {
    pub fn only(mut self) -> Option<Origin> {
        self.0.pop().filter(|_| self.0.is_empty())
    }
}

pub fn run(list: &mut List) -> Result<Survey, ImportError> {
    let suspects = Suspects::for_bytes(list.bytes()?);
    let mut survey = Survey {
        rows: 0,
        origins: Origins::default(),
        dates: Evidence::default(),
        suspects,
        unknown_columns: Vec::new(),
    };
    list.each_row(&mut |row| {
        survey.note(&row);
        Ok(())
    })?;
    if survey.rows == 0 { Err(no_usable_row()) } else { Ok(survey) }
}

impl Survey {
    fn note(&mut self, row: &Row) {
        self.rows += 1;
        for address in addresses(row) {
            self.suspects.note(row, &address);
            let tells_nothing = match &address.origin {
                Origin::Host(host) => is_shortener(host),
                // A row of totals must not decide where all others go.
                Origin::Unstated => {
                    address.text.is_empty() || !(address.text.starts_with('/') || is_target(row.target()))
                }
                Origin::Site(_) => false,
            };
            if !tells_nothing && self.origins.0.len() < 2 && !self.origins.0.contains(&address.origin) {
                self.origins.0.push(address.origin);
            }
        }
        for field in [Field::CreatedAt, Field::UpdatedAt, Field::StartsAt, Field::ExpiresAt] {
            row.get(field).into_iter().for_each(|text| self.dates.note(row.line, text));
        }
        for &column in &row.columns.unknown {
            let (name, is_filled) =
                (&row.columns.header[column], row.cells.get(column).is_some_and(|cell| !cell.is_empty()));
            if is_filled && self.unknown_columns.len() < MAX_UNKNOWN_COLUMNS && !self.unknown_columns.contains(name) {
                self.unknown_columns.push(name.clone());
            }
        }
    }
}

//! The last days' clicks of a page of links.

use foldhash::HashMap;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::link::LinkId;
use crate::manage::{LinkView, Manager, Refusal, Result};
use crate::store::{Slot, slot_of};

impl Manager {
    /// For each link, people's clicks on each of the last `days` days, today last. Whoever holds a link's
    /// view has passed its permission check.
    pub async fn sparklines(&self, links: &[LinkView], days: u8, zone: &TimeZone) -> Result<Vec<Vec<u64>>> {
        let today = Timestamp::now().to_zoned_datetime(zone.clone()).date();
        let start_of = |day: i32| today.checked_add(day.days())?.to_zoned_datetime(zone.clone());
        let starts = (1 - i32::from(days)..=1).map(|day| Ok(slot_of(start_of(day)?.timestamp().as_millisecond())));
        let starts: Vec<Slot> =
            starts.collect::<Result<_, jiff::Error>>().map_err(|error| Refusal::invalid("tz", error))?;

        let ids: Vec<LinkId> = links.iter().map(|link| link.id).collect();
        let mut lines: HashMap<LinkId, Vec<u64>> = ids.iter().map(|&id| (id, vec![0; days.into()])).collect();
        self.heavy_read(async {
            let mut snapshot = self.store.snapshot().await?;
            let range = starts[0]..starts[usize::from(days)];
            snapshot
                .counts(&ids, &range, |link_id, slot, counts| {
                    let day = starts.partition_point(|&start| start <= slot) - 1;
                    lines.entry(link_id).and_modify(|line| line[day] += counts.people);
                })
                .await?;
            Ok(snapshot.end().await?)
        })
        .await?;
        Ok(ids.iter().map(|id| lines[id].clone()).collect())
    }
}

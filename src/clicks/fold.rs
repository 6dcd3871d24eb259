//! Decides when each part of the click log is folded, and its recent tallies are settled.

use std::convert::Infallible;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use prometheus::IntGauge;

use crate::metrics::gauge;
use crate::store::{Outage, PARTS, Store};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Three hours by default, in which a link gets up to twelve recent rows.
pub const FOLDS_PER_SETTLING: u32 = 36;

static UNFOLDED: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("waypost_click_log_partitions", "Parts of the click log, of 256, that wait to be folded."));

/// Parts take turns at being settled, by the clock. This counts the turns since 1970.
fn settling_turn(now: Timestamp, period: Duration) -> i64 {
    (now.as_duration().as_secs_f64() * PARTS as f64 / (period.as_secs_f64() * f64::from(FOLDS_PER_SETTLING))) as i64
}

/// Folds each part about once a `period`, a few at a time, so that the work is even. Nodes share the work by the
/// time of a part's last fold.
pub async fn keep_folding(store: Store, period: Duration) -> Infallible {
    let parts_per_look = (PARTS as f64 * LOOK_EVERY.div_duration_f64(period)).ceil() as usize;
    let (mut outage, mut settled) = (Outage::of("folding clicks"), settling_turn(Timestamp::now(), period));
    loop {
        let look = async {
            let (parts, now) = (store.unfolded_parts().await?, Timestamp::now());
            UNFOLDED.set(parts.len() as i64);
            // A time far ahead comes from a wrong clock, and must not put a fold off.
            let due = parts.iter().filter(|(_, folded_at)| now.duration_since(*folded_at).unsigned_abs() >= period);
            for &(part, _) in due.take(parts_per_look).collect::<Vec<_>>() {
                store.fold_clicks(vec![part]).await?;
            }
            let turn = settling_turn(now, period);
            settled = settled.clamp(turn - PARTS, turn);
            while settled < turn {
                store.settle_clicks(settled.rem_euclid(PARTS)).await?;
                settled += 1;
            }
            Ok(())
        };
        outage.note(look.await);
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

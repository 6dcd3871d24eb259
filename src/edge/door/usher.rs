//! A thread's rounds of its connections. It reads for all, answers for all, and writes for all, so that
//! each kind of work finds its code still in the processor's caches.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::MappedMutexGuard;
use pingora::server::ShutdownWatch;
use smallvec::SmallVec;
use tokio::task::{unconstrained, yield_now};

use super::connection::{Connection, Pause};
use super::lobby::{Seat, Sitter};
use super::{FrontDoor, is_draining};
use crate::edge::links::Moment;

/// Their requests fit a processor's nearer caches, and the first does not wait long for the last.
const SEATS_IN_A_ROUND: usize = 64;

type Round<T> = SmallVec<[T; SEATS_IN_A_ROUND]>;

impl FrontDoor {
    /// Must run on the thread that serves this door's connections. It does not keep the door alive, so that a
    /// node that stops closes its store.
    pub fn usher(self: &Arc<Self>, drain: ShutdownWatch) -> impl Future<Output = ()> + use<> {
        let (door, lobby) = (Arc::downgrade(self), self.lobby.clone());
        // Tokio's budget is meant for one connection's work.
        unconstrained(async move {
            let mut seats = Vec::new();
            loop {
                lobby.take_rung(&mut seats).await;
                let Some(door) = door.upgrade() else { return };
                seats.chunks(SEATS_IN_A_ROUND).for_each(|seats| door.make_a_round(seats, is_draining(&drain)));
                drop(door);
                seats.clear();
                // A connection that always has more must not keep the other sockets from being polled.
                if lobby.has_rung() {
                    yield_now().await;
                }
            }
        })
    }

    fn make_a_round(&self, seats: &[Arc<Seat>], is_draining: bool) {
        let mut sitters = Round::new();
        sitters.extend(seats.iter().filter_map(|seat| seat.attend()));
        let serve = || {
            sitters.retain(|sitter| {
                let has_input = sitter.use_socket();
                if !has_input {
                    sitter.part(false, is_draining);
                }
                has_input
            });
            while self.answer_one_of_each(&mut sitters, is_draining) {}
            for sitter in &mut sitters {
                let has_more = sitter.use_socket();
                sitter.part(has_more, is_draining);
            }
        };
        // A fault costs these connections, and not the thread all of its own.
        if catch_unwind(AssertUnwindSafe(serve)).is_err() {
            for sitter in &mut sitters {
                sitter.connection.give_up();
                sitter.part(false, is_draining);
            }
        }
    }

    /// `false` if there was no request to answer.
    fn answer_one_of_each(&self, sitters: &mut [MappedMutexGuard<'_, Sitter>], is_draining: bool) -> bool {
        let mut asking = Round::new();
        for Sitter { connection, .. } in sitters.iter_mut().map(|sitter| &mut **sitter) {
            if connection.may_hold_a_request() {
                let Connection { unread, exchange, .. } = connection;
                if let Some(plain) = self.read_head(unread, exchange) {
                    asking.push((plain, exchange));
                }
            }
        }
        if asking.is_empty() {
            return false;
        }

        let links = &self.parts.links;
        let (scope, arrived) = (links.scope(), Moment::now());
        if asking.len() > 1 {
            links
                .expect(&scope, asking.iter_mut().map(|(plain, exchange)| (&plain.request, &mut exchange.scratch.key)));
        }
        for (plain, exchange) in &mut asking {
            match links.answer_at_once(&scope, &plain.request, arrived, &mut exchange.scratch) {
                Ok(verdict) => self.carry_out(verdict, plain, arrived, is_draining, exchange),
                Err(wait) => exchange.pause = Some(Pause::ForVerdict(wait, arrived)),
            }
        }
        true
    }
}

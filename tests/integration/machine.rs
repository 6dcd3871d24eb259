//! Faults of the machine under a node. Each is explained, loses nothing that was acknowledged, and passes.

mod checkpoints;
mod clocks;
mod descriptors;
mod disks;
mod migrations;

use crate::harness::*;

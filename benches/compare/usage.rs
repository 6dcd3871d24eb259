//! The CPU time and memory of programs, each with all its processes, from `/proc`.

use std::fs;
use std::ops::{Add, Div, Sub};

use anyhow::{Context, Result, ensure};

use crate::process::Process;

/// In seconds.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Cpu {
    pub user: f64,
    pub system: f64,
}

impl Cpu {
    pub fn total(self) -> f64 {
        self.user + self.system
    }
}

impl Add for Cpu {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { user: self.user + other.user, system: self.system + other.system }
    }
}

impl Sub for Cpu {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { user: self.user - other.user, system: self.system - other.system }
    }
}

impl Div<f64> for Cpu {
    type Output = Self;

    fn div(self, count: f64) -> Self {
        Self { user: self.user / count, system: self.system / count }
    }
}

/// All the time used so far, with that of children that have exited.
pub fn cpu(programs: &[&Process]) -> Result<Cpu> {
    programs.iter().try_fold(Cpu::default(), |sum, program| {
        Ok(family(program)?.iter().fold(sum, |sum, member| sum + member.own + member.reaped))
    })
}

/// Of this program alone.
pub fn own_cpu() -> Result<Cpu> {
    Ok(Stat::read(std::process::id()).context("/proc does not know this process")?.own)
}

/// The high-water mark of each program's largest process, summed. Adding up a program's processes
/// would count the pages that they share many times.
pub fn peak_bytes(programs: &[&Process]) -> Result<f64> {
    let largest = |family: Vec<Stat>| family.iter().filter_map(|member| high_water(member.id)).fold(0.0, f64::max);
    programs.iter().map(|program| family(program).map(largest)).sum()
}

/// Resident memory now, with each shared page divided among those who share it (PSS).
pub fn resident_bytes(program: &Process) -> Result<f64> {
    family(program)?.iter().map(|member| bytes(member.id, "smaps_rollup", "Pss:").context("/proc gives no PSS")).sum()
}

pub fn descriptors(program: &Process) -> Result<usize> {
    Ok(fs::read_dir(format!("/proc/{}/fd", program.id()))?.count())
}

pub fn high_water(id: u32) -> Option<f64> {
    bytes(id, "status", "VmHWM:")
}

fn bytes(id: u32, file: &str, field: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{id}/{file}")).ok()?;
    let kilobytes = text.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"))?;
    Some(kilobytes.trim().parse::<f64>().ok()? * 1024.0)
}

struct Stat {
    id: u32,
    parent: u32,
    own: Cpu,
    reaped: Cpu,
}

impl Stat {
    fn read(id: u32) -> Option<Self> {
        let text = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        // The name, in brackets, may hold spaces. proc(5) numbers the field after it 3.
        let fields: Vec<_> = text.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3);
        let ticks = rustix::param::clock_ticks_per_second() as f64;
        let seconds = |number| Some(field(number)?.parse::<f64>().ok()? / ticks);
        let cpu = |first| Some(Cpu { user: seconds(first)?, system: seconds(first + 1)? });
        Some(Self { id, parent: field(4)?.parse().ok()?, own: cpu(14)?, reaped: cpu(16)? })
    }
}

/// A program's first process and its children; none of these programs has grandchildren.
fn family(program: &Process) -> Result<Vec<Stat>> {
    let head = || Stat::read(program.id()).context("a server has gone");
    let mut tries = 0;
    loop {
        let before = head()?;
        let mut family: Vec<_> = fs::read_dir("/proc")?
            .filter_map(|entry| Stat::read(entry.ok()?.file_name().to_str()?.parse().ok()?))
            .filter(|stat| stat.parent == before.id)
            .collect();
        // A child that was reaped meanwhile would count twice, or not at all.
        if head()?.reaped == before.reaped {
            family.push(before);
            return Ok(family);
        }
        tries += 1;
        ensure!(tries < 1000, "a server's processes keep exiting");
    }
}

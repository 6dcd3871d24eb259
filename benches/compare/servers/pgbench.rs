//! pgbench: what Postgres gives a client that does nothing else.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::postgres::{self, PEER_TABLE, Postgres};
use crate::lab::{Core, Lab};
use crate::load::CONNECTIONS;
use crate::process::Process;
use crate::sample::{Sample, quantile};
use crate::usage;

/// Copies the links and numbers them from 1, because pgbench can draw only numbers.
pub fn prepare_point_reads(lab: &Lab, postgres: &Postgres) -> Result<()> {
    let numbered = "SELECT row_number() OVER (ORDER BY id) AS number, * FROM waypost_links";
    postgres.sql(
        lab,
        &format!("CREATE TABLE {PEER_TABLE} AS {numbered}; ALTER TABLE {PEER_TABLE} ADD PRIMARY KEY (number)"),
    )?;
    postgres.settle(lab)
}

/// Reads whole rows by their primary key.
pub fn point_reads(lab: &Lab, postgres: &Postgres) -> Result<Sample> {
    // `\gset` fails the run unless there is exactly one row.
    let script = format!("\\set wanted random(1, :links)\nSELECT * FROM {PEER_TABLE} WHERE number = :wanted \\gset");
    run(lab, postgres, &script, &[format!("links={}", lab.links.len())])
}

/// Inserts copies of the newest link into the peers' table, with new values where an index needs them.
pub fn inserts(lab: &Lab, postgres: &Postgres) -> Result<Sample> {
    let newest = postgres.sql(lab, &format!("SELECT row_to_json(l) FROM {PEER_TABLE} l ORDER BY id DESC LIMIT 1"))?;
    let newest: Map<String, Value> = serde_json::from_str(&newest)?;
    let mut variables = vec!["turn=0".to_owned()];
    let mut values = Vec::new();
    for (column, value) in &newest {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        values.push(match column.as_str() {
            "id" => ":new_id".to_owned(),
            "key" => "'default/' || to_hex(:random::bigint)".to_owned(),
            "code" => "to_hex(:random::bigint)".to_owned(),
            "fingerprint" => ":random".to_owned(),
            _ if value.is_empty() => "''".to_owned(),
            _ => format!(":{column}"),
        });
        // pgbench refuses an empty variable.
        variables.extend((!value.is_empty()).then(|| format!("{column}={value}")));
    }
    let columns: Vec<_> = newest.keys().map(String::as_str).collect();
    let script = format!(
        "\\set turn :turn + 1
        \\set new_id :id + :turn * {CONNECTIONS} + :client_id
        \\set random random(1, 1 << 60)
        INSERT INTO {PEER_TABLE} ({}) VALUES ({})",
        columns.join(", "),
        values.join(", "),
    );
    run(lab, postgres, &script, &variables)
}

fn run(lab: &Lab, postgres: &Postgres, script: &str, variables: &[String]) -> Result<Sample> {
    let directory = lab.directory()?;
    fs::write(directory.path().join("script.sql"), script)?;
    let mut command = lab.command(Core::Load, postgres::program("pgbench")?);
    command.current_dir(&directory).args(["--no-vacuum", "--protocol=prepared", "--file=script.sql"]);
    command.args([format!("--client={CONNECTIONS}"), format!("--time={}", lab.options.seconds)]);
    command.args(["--log", "--log-prefix=latencies"]);
    command.args(variables.iter().flat_map(|variable| ["--define", variable])).arg(&postgres.url);

    let programs = [&postgres.process];
    let before = usage::cpu(&programs)?;
    let pgbench = Process::spawn("pgbench", &mut command)?;
    let log = directory.path().join(format!("latencies.{}", pgbench.id()));
    let output = pgbench.finish()?.output;
    let cpu = usage::cpu(&programs)? - before;

    let rate = output.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
    // A line for each transaction: client, number, microseconds, and more.
    let latencies = fs::read_to_string(log)?
        .lines()
        .map(|line| Some(line.split(' ').nth(2)?.parse::<f64>().ok()? / 1e6))
        .collect::<Option<Vec<_>>>()
        .context("a transaction of pgbench failed")?;
    ensure!(rate.is_some() && !latencies.is_empty(), "pgbench did nothing: {output}");
    Ok(Sample { cpu: Some(cpu / latencies.len() as f64), rate, p99: quantile(0.99, latencies), ..Sample::default() })
}
